"""No record stops a worker, and each arrives as promised."""

import json
import re
import secrets

import pytest

from tests.broker import headers_of, unique
from tests.faults.job import now_ms

both_shapes = pytest.mark.parametrize("within", [None, 3600], ids=["one stage", "two stages"])
DAY = 86_400_000


def padded(job, size, **fields):
    """A message whose value is `size` bytes that do not compress."""
    message = job.message(**fields, pad="")
    record = json.loads(message["value"])
    return message | {
        "value": json.dumps(record | {"pad": secrets.token_urlsafe(size)[: size - len(message["value"])]})
    }


@both_shapes
def test_odd_messages_and_one_at_the_size_limit(new_job, within):
    job = new_job(within=within)
    limit = int(job.broker.config(job.input)["max.message.bytes"])
    odd = [
        {"value": None},
        {"value": b""},
        {"value": b"\xff\xfe\x00", "key": b"\x80", "headers": [("empty", b""), ("null", None)]},
        job.message() | {"key": None, "headers": [("twice", b"1"), ("twice", b"2")]},
        job.message() | {"key": b"", "timestamp": now_ms() - DAY},
        padded(job, limit - 120, id="rejected", amount=0),
        {"value": secrets.token_bytes(limit - 80)},
    ]
    for message in odd:
        job.send([message, *job.mixed(20)])
    job.drain()

    job.check()
    assert job.verdicts()["rejected"]["_original"]["pad"] == job.verdicts()["rejected"]["pad"]


@both_shapes
def test_a_record_that_one_route_cannot_take_goes_to_none(new_job, within):
    job = new_job(within=within, unwritable={"too large", "keyless"})
    job.broker.create(job.topic("large"), config={"max.message.bytes": 5_000, "cleanup.policy": "compact"})
    job.send([job.message(amount=95) for _ in range(300)])
    job.send([padded(job, 6_000, id="too large", account="x", amount=95)])
    job.send([job.message(id="keyless", account="y", amount=95) | {"key": None}])
    job.send([padded(job, 6_000, id="fits its routes", amount=5), job.message(amount=5) | {"key": None}])
    job.drain()

    job.check()
    for letter in job.outputs("dead"):
        assert "unwritable" in str(letter.headers)
        assert letter.header("__connect.errors.topic") == job.input


def test_an_unwritable_record_can_be_mended_and_sent_again(new_job):
    """It is on no route, so if its second coming were called a duplicate, it would never arrive."""
    job = new_job(unwritable={"keyless"})
    job.broker.create(job.topic("valid"), config={"cleanup.policy": "compact"})
    job.send([job.message(0, id="keyless", account="x", amount=1) | {"key": None}])
    job.send([job.message(0, id="mended", account="x", amount=1)])
    job.drain()
    job.check()


@pytest.mark.parametrize(
    "setting", [{"max.message.bytes": 5_000}, pytest.param({"cleanup.policy": "compact"}, marks=pytest.mark.slow)]
)
def test_an_output_that_the_broker_refuses_unforeseen(new_job, setting):
    job = new_job(within=None, unwritable={"refused"})
    worker = job.start()
    job.send([job.message(amount=95) for _ in range(50)])
    job.settle()
    job.broker.configure(job.topic("large"), setting)
    refused = padded(job, 6_000, id="refused", amount=95) | {"key": None}
    job.send([*(job.message(amount=95) for _ in range(200)), refused, job.message(amount=95)])
    job.check(worker)


def test_aborted_input_is_never_read_and_open_input_waits(new_job):
    job = new_job(partitions=2)
    upstream = job.broker.producer({"transactional.id": unique(), "transaction.timeout.ms": 600_000})
    upstream.init_transactions()

    def begin_and_send(size, partition=-1):
        upstream.begin_transaction()
        job.broker.produce(job.input, [job.message(partition) for _ in range(size)], upstream)

    for end in (upstream.abort_transaction, upstream.commit_transaction, upstream.abort_transaction):
        begin_and_send(100)
        end()
    begin_and_send(50, partition=0)
    job.send([job.message(partition) for partition in (0, 1) for _ in range(50)])
    worker = job.start()
    job.broker.wait_for_messages(len(job.inputs()), *map(job.topic, ("valid", "invalid", "unrouted")))
    job.check()

    upstream.commit_transaction()
    begin_and_send(100)
    upstream.abort_transaction()
    assert len(job.check(worker)) == 250
    job.drain()


@pytest.mark.slow
def test_a_compacted_transactional_upstream(new_job):
    """Compaction leaves gaps, batches with no records, and markers with no record."""
    eager = {"segment.ms": 100, "min.cleanable.dirty.ratio": 0, "delete.retention.ms": 100}
    job = new_job(partitions=1, input_config={"cleanup.policy": "compact", **eager})
    upstream = job.broker.producer({"transactional.id": unique()})
    upstream.init_transactions()
    for round_number in range(20):
        upstream.begin_transaction()
        job.broker.produce(job.input, [job.message() | {"key": f"k{key}"} for key in range(20)], upstream)
        (upstream.abort_transaction if round_number % 2 else upstream.commit_transaction)()

    def cleaned_thrice():
        job.send([job.message() | {"key": "same"}])
        messages = job.broker.read(job.input, isolation="read_uncommitted")
        passes.add(messages[20].offset() if len(messages) < 30 else None)
        return len(passes) > 4

    passes = {None}
    job.wait_for(cleaned_thrice, "the log cleaner")
    job.broker.configure(job.input, {"min.compaction.lag.ms": DAY})
    job.send([job.message() for _ in range(100)])
    before = {message.place: message for message in job.inputs()}
    job.drain()

    routed = {output.header("streamsift.origin") for output in job.outputs()}
    surviving = {message.place for message in job.inputs()}
    job.check(inputs=[message for place, message in before.items() if place in surviving | routed])


def test_headers_timestamps_and_chosen_tombstone_topics(broker, workers, project):
    name = unique()
    rules = project.rules(
        f"""
        name: {name}
        input: {{tombstones: [{name}.deletes]}}
        tables: {{codes: codes.csv}}
        steps:
          - require: {{name: has_id, fields: [id]}}
          - table_range: {{name: known, table: codes, keys: [code], severity: warning}}
        """,
        {"codes.csv": "code\nA\n"},
    )
    broker.create(f"{name}.raw")
    started, long_ago = now_ms(), now_ms() - 5 * DAY
    stale = [("streamsift.origin", b"elsewhere/0/7"), ("streamsift.errors", b"old=missing")]
    values = ['{"id": 1, "code": "A"}', '{"code": "B"}', None]
    broker.produce(f"{name}.raw", [{"value": v, "key": "k", "headers": stale, "timestamp": long_ago} for v in values])
    workers.drain(rules)

    [valid], [invalid], [tombstone] = (broker.read(f"{name}.{route}") for route in ("valid", "invalid", "deletes"))
    for offset, message in enumerate([valid, invalid, tombstone]):
        headers = headers_of(message)
        assert len(headers) == len(message.headers())
        assert headers["streamsift.origin"] == f"{name}.raw/0/{offset}".encode()
        assert headers["streamsift.timestamp"] == str(long_ago).encode()
        assert re.fullmatch(rb"\w+", headers["streamsift.rules"])
        assert re.fullmatch(rb"codes=\w+", headers["streamsift.tables"])
        assert message.timestamp()[1] >= started
    assert not headers_of(valid).keys() & {"streamsift.errors", "streamsift.warnings"}
    assert headers_of(invalid)["streamsift.errors"] == b"has_id=missing"
    assert headers_of(invalid)["streamsift.warnings"] == b"known=key_not_found"
    assert (tombstone.key(), tombstone.value()) == (b"k", None)


@pytest.mark.slow
def test_a_dead_letter_too_large_for_its_topic_is_cut_and_marked(new_job):
    job = new_job(within=None)
    job.broker.create(job.topic("dead"), config={"max.message.bytes": 10_000})
    small, large = b"\xff" + secrets.token_bytes(100), b"\xff" + secrets.token_bytes(50_000)
    job.send([{"value": value, "partition": 0} for value in (small, large)])
    job.drain()

    whole, cut = job.outputs("dead")
    assert whole.value == small
    assert 5_000 < len(cut.value) < 10_000
    assert large.startswith(cut.value)
    assert dict(cut.headers).keys() > dict(whole.headers).keys()
