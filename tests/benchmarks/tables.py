"""A table of a million rows: its lookups against those of a thousand, and how long a reload holds a worker up."""

import argparse
import gc
import tempfile
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from tests.benchmarks.contenders import CONTENDERS, Job
from tests.benchmarks.engine import race
from tests.benchmarks.judges import batches, engine_judge
from tests.benchmarks.report import print_table
from tests.benchmarks.rig import RATE, Delivery, Messages, Rig, broker, running
from tests.benchmarks.workloads import claims, prepare, write_events

SMALL = 1000
WARMING_SECONDS = 15
STEADY_SECONDS = 20
LONGEST_RUN_SECONDS = 150
WITHOUT_LOOKUP = "name: bare\nsteps:\n  - require: [claim_type, postal_code, date_of_loss]\n"
WITH_LOOKUP = (
    WITHOUT_LOOKUP
    + """\
  - table_range:
      {table: events, keys: [claim_type, postal_code], value: date_of_loss,
       start: start_date, end: end_date, as: date, recode: [event]}
tables: {events: events.csv}
"""
)


def lookup_micros(folder: Path, rows: int, records: int) -> tuple[float, float]:
    """CPU seconds to load the table, and microseconds that the step adds to a record. Keys are spread evenly."""
    (folder / "without.yaml").write_text(WITHOUT_LOOKUP)
    (folder / "with.yaml").write_text(WITH_LOOKUP)
    began = time.process_time()
    judges = {name: engine_judge(folder, name) for name in ("with", "without")}
    loading = time.process_time() - began
    work = batches(claims(records, table_rows=rows))
    gc.freeze()
    micros, _ = race(judges, work)
    return loading, micros["with"] - micros["without"]


def reload_under_load(rig: Rig, folder: Path, rows: int) -> list[tuple[str, ...]]:
    """Renames a new table into place under a steady stream, and goes on until it has served for two seconds."""
    write_events(folder / "next.csv", rows, seed=1)
    deliveries: list[Delivery] = []
    moments: dict[str, float] = {}

    def feed(messages: Messages) -> Iterator[tuple[bytes, bytes]]:
        for number, message in enumerate(messages):
            if number == (WARMING_SECONDS + STEADY_SECONDS) * RATE:
                (folder / "next.csv").replace(folder / "events.csv")
                moments["renamed"] = time.monotonic()
            if "serving" in moments and time.monotonic() > moments["serving"] + 2:
                return
            yield message
        raise SystemExit("the new table never came into use")

    for delivery in rig.trickle(feed(claims(LONGEST_RUN_SECONDS * RATE, series=2, table_rows=rows))):
        deliveries.append(delivery)
        if "serving" not in moments and _versions(delivery) != _versions(deliveries[0]):
            moments["serving"] = delivery.arrived
    steady = [each for each in deliveries[WARMING_SECONDS * RATE :] if each.arrived < moments["renamed"]]
    reloading = [each for each in deliveries if each.arrived >= steady[-1].arrived]
    took = moments["serving"] - moments["renamed"]
    return [_delays("Before it", steady), _delays(f"During the reload, of {took:.1f} s", reloading)]


def _versions(delivery: Delivery) -> bytes:
    return dict(delivery.message.headers())["streamsift.tables"]


def _delays(title: str, deliveries: list[Delivery]) -> tuple[str, ...]:
    gap = max(second.arrived - first.arrived for first, second in pairwise(deliveries))
    latency = max(each.arrived - each.sent for each in deliveries)
    return title, f"{gap * 1000:.0f}", f"{latency * 1000:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--records", type=int, default=300_000)
    parser.add_argument("--no-reload", action="store_true", help="lookups alone, which need no broker")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        costs = {rows: lookup_micros(prepare(folder, rows), rows, options.records) for rows in (SMALL, options.rows)}
        lines = [
            (f"{rows:,}", f"{loading:.1f}", f"{micros:.2f}", f"{micros / costs[SMALL][1]:.2f}×")
            for rows, (loading, micros) in costs.items()
        ]
        print_table("`table_range`, in CPU time", ("Rows", "Load, s", "Lookup, µs", "Against the small table"), lines)
        if options.no_reload:
            return
        with broker() as cluster:
            job = Job(cluster.address, "reload", "validate", folder)
            with running(CONTENDERS["streamsift"], job, cluster) as rig:
                rig.work_off(claims(50_000, series=1, table_rows=options.rows))
                lines = reload_under_load(rig, folder, options.rows)
        header = ("", "Longest gap in output, ms", "Greatest latency, ms")
        print_table(f"A worker reloads {options.rows:,} rows at {RATE:,} records a second", header, lines)


if __name__ == "__main__":
    main()
