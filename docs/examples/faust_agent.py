"""A rule set inside a Faust app of your own.

    pip install "aiokafka==0.14.*"    # Faust's Kafka driver does not import with a later one
    RULES=rules/orders.yaml BROKER_URL=kafka://127.0.0.1:9092 python docs/examples/faust_agent.py worker

Delivery is then Faust's: at least once. A `duplicates` step sees only what this process has judged since it started.
"""

import json
import os

import faust

import streamsift

rules = streamsift.load(os.environ["RULES"])
app = faust.App(f"{rules.name}-agent", key_serializer="raw", value_serializer="raw", web_enabled=False)


@app.agent(app.topic(f"{rules.name}.raw"))
async def sift(stream):
    async for key, value in stream.items():
        if value is None:
            continue
        verdict = rules.judge(value)
        # What is no record at all has nothing to write out, so it goes on as it came.
        message = json.dumps(verdict.record, default=str).encode() if verdict.record else value
        for topic in verdict.routes:
            await app.send(topic, key=key, value=message)


if __name__ == "__main__":
    app.main()
