"""Where a worker starts reading, and when it refuses to guess."""

import time

import pytest

from tests.faults.job import last_words

slow = pytest.mark.slow


def test_a_missing_input_is_refused_and_not_created(new_job):
    job = new_job(partitions=None)
    message = job.refusal()
    assert job.input in message
    assert "topics" in message
    assert job.input not in job.broker.topics()


def test_a_new_group_starts_at_the_earliest_offset_that_is_left(new_job):
    job = new_job(within=None)
    job.send(100)
    job.broker.delete_records(job.input)
    job.send(100)
    job.drain()
    assert len(job.check()) == 100


def test_unread_input_that_retention_removed_is_refused(new_job):
    job = new_job(within=None)
    job.send(100)
    job.drain()
    job.send(100)
    job.broker.delete_records(job.input)
    job.send(100)
    written = len(job.outputs())

    assert job.input in job.refusal()
    assert len(job.outputs()) == written


@slow
def test_input_removed_under_a_running_worker_is_refused(new_job):
    job = new_job(partitions=1, within=None)
    worker = job.start()
    job.send(100)
    job.settle()
    worker.freeze()
    # A fetch that was waiting at the broker is answered with this, and so cannot carry what follows.
    job.send(1)
    job.send([job.message(pad="x" * 100_000) for _ in range(200)])
    job.broker.delete_records(job.input)
    job.send(100)
    worker.thaw()

    assert job.input in last_words(worker)


@slow
def test_input_removed_once_it_was_read_is_no_loss(job):
    job.send(200)
    job.drain()
    inputs = job.inputs()
    job.broker.delete_records(job.input)
    job.send(200)
    job.drain()
    job.check(inputs=inputs + job.inputs())


@pytest.mark.parametrize("within", [None, pytest.param(3600, marks=slow)], ids=["one stage", "two stages"])
def test_lost_offsets_are_refused_once_there_is_output(new_job, within):
    job = new_job(within=within)
    job.send(100)
    job.drain()
    job.broker.admin.delete_consumer_groups([job.name])[job.name].result()

    message = job.refusal()
    assert job.name in message
    assert "offset" in message
    job.check()


@slow
def test_latest_holds_for_the_first_start_only(new_job):
    job = new_job(partitions=2, start="latest")
    job.send(100)
    skipped = set(job.inputs())
    assert job.start().wait_until_ready().stop() == 0
    job.send(100)
    job.broker.add_partitions(job.input, 3)
    job.broker.produce(job.input, [job.message(partition=2) for _ in range(50)])
    job.drain()
    assert len(job.check(inputs=[message for message in job.inputs() if message not in skipped])) == 150


@slow
@pytest.mark.parametrize("start", ["earliest", "latest"])
def test_added_partitions_are_read_within_30_seconds(new_job, start, record_property):
    job = new_job(partitions=2, start=start)
    workers = [job.start().wait_until_ready() for _ in range(2)]
    job.wait_for_group(2)
    job.send(500)
    job.settle()
    job.broker.add_partitions(job.input, 5)
    added = time.monotonic()
    job.broker.produce(job.input, [job.message(partition=2 + number % 3) for number in range(500)])
    job.wait_for(lambda: job.has_read(job.input), "the new partitions to be read")
    seconds = time.monotonic() - added

    job.check(*workers)
    assert job.broker.partitions(job.shuffle) == [0, 1]
    record_property("seconds", round(seconds, 1))
    assert seconds < 30
