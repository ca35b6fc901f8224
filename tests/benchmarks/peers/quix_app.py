"""The workloads on Quix Streams, exactly once. Arguments: broker, topic prefix, workload, folder."""

import gc
import sys
from datetime import timedelta
from pathlib import Path

from quixstreams import Application

from tests.benchmarks import plain

broker, name, workload, folder = sys.argv[1:]
WITHIN = timedelta(milliseconds=plain.WITHIN_MS)

app = Application(
    broker_address=broker,
    consumer_group=name,
    auto_offset_reset="earliest",
    processing_guarantee="exactly-once",
    commit_interval=0.1,
    consumer_poll_timeout=0.05,
    consumer_extra_config={"fetch.wait.max.ms": 100, "fetch.queue.backoff.ms": 10},
    producer_extra_config={"linger.ms": 100},
    state_dir=Path(folder, name),
    loglevel="WARNING",
)
valid, invalid = app.topic(f"{name}.valid"), app.topic(f"{name}.invalid")


def route(record, key, timestamp, headers):
    return invalid if "_errors" in record else valid


def check_repeat(record, key, timestamp, headers, state):
    if plain.is_repeat(state.get("seen"), timestamp):
        plain.reject_duplicate(record)
    else:
        state.set("seen", timestamp, ttl=WITHIN)


claims = app.dataframe(app.topic(f"{name}.raw")).apply(plain.Rules(Path(folder)).validate)
if workload == "dedupe":
    # A branch would copy each record, so all take the one path. A reject is placed by its id, and is not compared.
    claims = claims.group_by(
        lambda record: record["claim_id"] if "_errors" in record else plain.duplicate_key(record), name="policy"
    )
    claims.update(
        lambda record, *rest: "_errors" in record or check_repeat(record, *rest), stateful=True, metadata=True
    )
    claims.to_topic(route, key=lambda record: record["claim_id"])
else:
    claims.to_topic(route)
gc.freeze()
app.run()
