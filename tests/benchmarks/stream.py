"""streamsift and its peers on one broker: the same records in, the same records out, and what each spent."""

import argparse
import statistics
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tests.benchmarks.agreement import Digest
from tests.benchmarks.contenders import CONTENDERS, Contender, Job
from tests.benchmarks.judges import expected
from tests.benchmarks.report import print_table
from tests.benchmarks.rig import RATE, Messages, Rig, broker, running
from tests.benchmarks.workloads import WORKLOADS, claims, prepare

SETTLING_SECONDS = 3
HEADER = (
    *("Contender", "Records/s", "CPU µs/record", "streamsift's lead", "Broker µs/record"),
    *("Memory, MiB", "p50, ms", "p99, ms"),
)


class Inputs(NamedTuple):
    warm_up: Messages
    backlog: Messages
    trickle: Messages


class Figures(NamedTuple):
    per_second: float
    cpu_micros: float
    broker_micros: float
    memory: int
    p50: float
    p99: float

    def row(self, title: str, ours: "Figures | None") -> tuple[str, ...]:
        lead = f"{self.cpu_micros / ours.cpu_micros:.2f}×" if ours and ours is not self else ""
        speed = (f"{self.per_second:,.0f}", f"{self.cpu_micros:.1f}", lead, f"{self.broker_micros:.1f}")
        return (title, *speed, f"{self.memory / 2**20:,.0f}", f"{self.p50 * 1000:.0f}", f"{self.p99 * 1000:.0f}")


def measure(rig: Rig, contender: Contender, inputs: Inputs, wanted: Digest) -> Figures:
    count = sum(wanted.counts.values())
    rig.work_off(inputs.warm_up[: max(1000, int(len(inputs.warm_up) * contender.warm_up))])
    before, after = rig.work_off(inputs.backlog[:count])
    digest = Digest()
    for route, value in rig.results(count):
        digest.add(route, (value,))
    digest.check(wanted, contender.title)

    trips = sorted((each.sent, each.arrived - each.sent) for each in rig.trickle(inputs.trickle))
    percentiles = statistics.quantiles([latency for _, latency in trips[SETTLING_SECONDS * RATE :]], n=100)
    return Figures(
        per_second=count / (after.at - before.at),
        cpu_micros=(after.cpu - before.cpu) * 1e6 / count,
        broker_micros=(after.broker_cpu - before.broker_cpu) * 1e6 / count,
        memory=after.memory,
        p50=percentiles[49],
        p99=percentiles[98],
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--records", type=int, default=1_000_000, help="the backlog; slower peers get a share of it")
    parser.add_argument("--warm-up", type=int, default=1_000_000, help="records before it; slower peers get a share")
    parser.add_argument("--seconds", type=int, default=12, help=f"how long latency is measured, at {RATE} a second")
    return parser.parse_args()


def main() -> None:
    options = parse_arguments()
    paced = (options.seconds + SETTLING_SECONDS) * RATE
    inputs = Inputs(claims(options.warm_up, series=1), claims(options.records), claims(paced, series=2))
    with tempfile.TemporaryDirectory() as scratch, broker() as cluster:
        folder = prepare(Path(scratch))
        wanted = cache(
            lambda workload, share: expected(folder, workload, inputs.backlog[: int(options.records * share)])
        )
        for workload in options.workloads:
            figures = {}
            for name in options.contenders:
                contender, job = CONTENDERS[name], Job(cluster.address, f"{name}-{workload}", workload, folder)
                print(f"{workload}: {contender.title}", file=sys.stderr)
                digest = wanted(workload, contender.share)
                with running(contender, job, cluster) as rig:
                    figures[name] = measure(rig, contender, inputs, digest)
            rows = [each.row(CONTENDERS[name].title, figures.get("streamsift")) for name, each in figures.items()]
            print_table(f"On Kafka, {workload}: all outputs agree", HEADER, rows)


if __name__ == "__main__":
    main()
