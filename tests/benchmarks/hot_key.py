"""Every record has the same key. The cost of the last tenth of them should be no more than that of the second."""

import argparse
import random
import tempfile
import time
from pathlib import Path

from streamsift.engine.context import open_context
from streamsift.engine.load import load
from tests.benchmarks.file_run import write_lines
from tests.benchmarks.judges import Fetched
from tests.benchmarks.report import print_table

START = 1_700_000_000
NARROW, WIDE = "within: 10s, allow: 4", "within: 999d, allow: 4"
FUZZY = "within: 999d, compare: {gap: {field: name, by: edit}}, where: gap <= 1"
CASES = (
    ("Count, narrow window, sorted", NARROW, False),
    ("Count, narrow window, shuffled", NARROW, True),
    ("Count, wide window, sorted", WIDE, False),
    ("Count, wide window, shuffled", WIDE, True),
    ("`edit` distance to 1,000 candidates, shuffled", FUZZY, True),
)


def micros_by_tenth(folder: Path, options: str, shuffled: bool, count: int) -> list[float]:
    text = f"name: hot\ninput: {{time: at}}\nsteps:\n  - duplicates: {{keys: [zip], {options}}}"
    rules, rng = load(write_lines(folder / "rules.yaml", [text])), random.Random(1)
    seconds = rng.sample(range(count), count) if shuffled else range(count)
    values = [b'{"zip":"01821","at":%d,"name":"%012x"}' % (START + each, rng.getrandbits(48)) for each in seconds]
    size, costs = count // 1000, []
    with open_context(rules) as context:
        for first in range(0, 1000 * size, size):
            began = time.process_time()
            rules.judge_batch(Fetched(values[first : first + size], first), context)
            costs.append(time.process_time() - began)
    return [sum(costs[n : n + 100]) / (100 * size) * 1e6 for n in range(0, 1000, 100)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=50_000)
    count, lines = parser.parse_args().records, []
    with tempfile.TemporaryDirectory() as scratch:
        for title, options, shuffled in CASES:
            costs = micros_by_tenth(Path(scratch), options, shuffled, count)
            lines.append((title, f"{costs[1]:.0f}", f"{costs[9]:.0f}", f"{costs[9] / costs[1]:.2f}×"))
    header = ("", "Second tenth, µs a record", "Last tenth", "Ratio")
    print_table(f"`duplicates` on {count:,} records with one key, a second apart", header, lines)


if __name__ == "__main__":
    main()
