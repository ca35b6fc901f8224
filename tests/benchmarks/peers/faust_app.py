"""The workloads as stock Faust agents, at least once. Arguments: broker, topic prefix, workload, folder, partitions."""

import asyncio
import gc
import sys
from pathlib import Path

import faust
import orjson
import uvloop

from tests.benchmarks import plain

broker, name, workload, folder, partitions = sys.argv[1:]
validate = plain.Rules(Path(folder)).validate
asyncio.set_event_loop(uvloop.new_event_loop())

app = faust.App(
    name,
    broker=f"kafka://{broker}",
    datadir=Path(folder, name),
    web_enabled=False,
    key_serializer="raw",
    value_serializer="raw",
    topic_partitions=int(partitions),
    broker_max_poll_records=1000,
    producer_linger=0.1,
    producer_max_batch_size=256 * 1024,
)
claims, valid, invalid = (app.topic(f"{name}.{topic}") for topic in ("raw", "valid", "invalid"))


@app.agent(claims)
async def judge(stream):
    async for key, value in stream.items():
        record = validate(orjson.loads(value))
        if "_errors" in record:
            await invalid.send(key=key, value=orjson.dumps(record))
        elif workload == "dedupe":
            await by_policy.send(key=plain.duplicate_key(record).encode(), value=orjson.dumps(record))
        else:
            await valid.send(key=key, value=orjson.dumps(record))


if workload == "dedupe":
    by_policy = app.topic(f"{name}.by-policy", internal=True)
    seen = app.Table("seen", key_type=bytes, value_type=int)

    @app.agent(by_policy)
    async def check_repeats(stream):
        async for event in stream.events():
            record, now = orjson.loads(event.value), int(event.message.timestamp * 1000)
            if plain.is_repeat(seen.get(event.key), now):
                await invalid.send(key=record["claim_id"].encode(), value=orjson.dumps(plain.reject_duplicate(record)))
            else:
                seen[event.key] = now
                await valid.send(key=record["claim_id"].encode(), value=event.value)


gc.freeze()
app.finalize()
faust.Worker(app, loglevel="WARNING").execute_from_commandline()
