"""`kill -9`, at each step of a transaction and at random."""

import time

import pytest

from tests.faults.traps import TRANSACTION_STEPS

slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("stage", "rules"),
    [
        ("shuffle", {"remember": "all"}),
        pytest.param("shuffle", {"remember": "first"}, marks=slow),
        pytest.param("raw", {}, marks=slow),
        pytest.param("raw", {"within": None}, marks=slow),
    ],
    ids=["second stage", "second stage, remember first", "first stage", "only stage"],
)
def test_a_kill_at_each_step_of_a_transaction(new_job, stage, rules):
    job = new_job(partitions=2, **rules)
    for step in TRANSACTION_STEPS:
        trap = job.trap()
        trap.freeze_at(step, job.topic(stage))
        job.send(300)
        worker = job.start(trap=trap, brisk=True)
        job.wait_until_frozen(worker)
        worker.kill()
    job.check(job.start())


@pytest.mark.parametrize(
    ("kills", "rules"),
    [
        (4, {}),
        pytest.param(150, {"remember": "all"}, marks=[slow, pytest.mark.timeout(3600)]),
        pytest.param(50, {"within": None}, marks=[slow, pytest.mark.timeout(3600)]),
    ],
    ids=["a few", "many, with duplicates", "many, without"],
)
def test_random_kills_under_load(new_job, kills, rules, record_property):
    job = new_job(partitions=4, **rules)
    workers = [job.start(brisk=True) for _ in range(2)]
    with job.load(rate=400):
        job.wait_for_group(2)
        for _ in range(kills):
            seat = job.random.randrange(2)
            workers[seat].wait_until_ready()
            time.sleep(job.random.uniform(0, 0.5))
            assert workers[seat].status is None, workers[seat].log
            workers[seat].kill()
            workers[seat] = job.start(brisk=True)
    record_property("messages", len(job.check(*workers)))


def test_a_duplicate_is_found_across_partitions_and_restarts(job):
    worker = job.start(brisk=True)
    [(_, offset)] = job.send([job.message(partition=0, id="first", account="x", amount=1)])
    job.settle()
    worker.kill()
    job.send([job.message(partition=2, id="second", account="x", amount=1)])
    job.drain()

    verdicts = job.verdicts()
    [partner] = verdicts["second"]["earlier"]
    assert partner["record"] == {"id": "first"}
    assert partner["origin"] == {"topic": job.input, "partition": 0, "offset": offset}
    assert verdicts["first"]["earlier"] == []
    job.check()
