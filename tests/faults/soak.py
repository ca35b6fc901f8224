"""Runs two workers under steady load, and fails if their memory or the internal topics keep growing.

    python -m tests.faults.soak [--minutes 30] [--rate 500]

The window is short, so it is full within two minutes. The last third of the run is then compared with the middle
third, and at the end all the output is audited.
"""

import argparse
import sys
import tempfile
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

from deploy.local_kafka import Cluster
from tests.broker import Broker, Workers
from tests.faults.job import Job

SAMPLE_SECONDS = 5
SEGMENT_BYTES = 2**20
"""A broker frees disk a segment at a time. With the usual size, so modest a load would not fill one."""
ALLOWED_GROWTH = {"memory_mib": 1.05, "shuffle_mib": 1.25, "window_mib": 1.25}
"""Of the peaks. A topic's size rises and falls between trimmings. With none, its peak would grow by half."""


class Sample(NamedTuple):
    minutes: float
    memory_mib: float
    shuffle_mib: float
    window_mib: float


def mib_on_disk(cluster, topic):
    size = 0
    for segment in (cluster.nodes[0].folder / "data").glob(f"{topic}-*/*.log"):
        with suppress(FileNotFoundError):
            size += segment.stat().st_size
    return size / 2**20


def take_sample(cluster, job, workers, started):
    memory = sum(psutil.Process(worker.pid).memory_info().rss for worker in workers) / 2**20
    minutes = (time.monotonic() - started) / 60
    return Sample(minutes, memory, mib_on_disk(cluster, job.shuffle), mib_on_disk(cluster, job.window))


def soak(cluster, job, minutes, rate):
    workers, samples = [job.start(), job.start()], []
    job.wait_for_group(2)
    for topic in (job.shuffle, job.window):
        job.broker.configure(topic, {"segment.bytes": SEGMENT_BYTES})
    started = time.monotonic()
    print(*(f"{name:>16}" for name in Sample._fields), flush=True)
    with job.load(rate):
        while time.monotonic() - started < minutes * 60:
            time.sleep(SAMPLE_SECONDS)
            samples.append(take_sample(cluster, job, workers, started))
            if len(samples) % (60 // SAMPLE_SECONDS) == 0:
                print(*(f"{value:16.1f}" for value in samples[-1]), flush=True)
    print(f"{len(job.check(*workers)):,} messages audited, with no problem")
    return samples


def is_flat(samples):
    third = len(samples) // 3
    flat = True
    for name, allowed in ALLOWED_GROWTH.items():
        middle, last = (max(getattr(s, name) for s in part) for part in (samples[third:-third], samples[-third:]))
        print(f"peak {name}: {middle:,.1f} in the middle third, {last:,.1f} in the last")
        flat &= last < middle * allowed
    return flat


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--rate", type=int, default=500, help="messages a second")
    arguments = parser.parse_args()
    with Cluster() as cluster, tempfile.TemporaryDirectory() as folder:
        workers = Workers(cluster.address)
        try:
            job = Job(Broker(cluster.address), workers, folder, partitions=4, within=60, grace=30, recent=20_000)
            return 0 if is_flat(soak(cluster, job, arguments.minutes, arguments.rate)) else 1
        finally:
            workers.close()


if __name__ == "__main__":
    sys.exit(main())
