"""A file run whose window outgrows `--memory`, against one that has room, and against a tenth of the file."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tests.benchmarks.file_run import file_run, write_lines
from tests.benchmarks.report import print_table

RULES = "name: spill\ninput: {time: at}\nsteps:\n  - duplicates: {keys: [order], within: 365d}"
REPEAT_EVERY = 50


def orders(keys: int) -> Iterator[str]:
    """Keys in scattered order. Now and then one from half as far into the file comes again."""
    for n in range(keys):
        at = f"2024-05-01T{n // 3600 % 24:02}:{n // 60 % 60:02}:{n % 60:02}Z"
        for number in (n,) if n % REPEAT_EVERY else (n, n // 2):
            yield f'{{"order":"ORD-{number * 2654435761 % 2**40:013}","at":"{at}","amount":{n % 9973}}}'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keys", type=int, default=2_000_000)
    parser.add_argument("--memory", default="32MiB")
    options = parser.parse_args()
    lines, in_memory = [], None
    with tempfile.TemporaryDirectory() as scratch:
        rules, files = write_lines(Path(scratch) / "rules.yaml", [RULES]), {}
        for keys, memory in (
            (options.keys, "64GiB"),
            (options.keys, options.memory),
            (options.keys // 10, options.memory),
        ):
            if keys not in files:
                files[keys] = write_lines(Path(scratch) / f"{keys}.jsonl", orders(keys))
            cost = file_run(rules, files[keys], "--memory", memory, "--scratch", scratch)
            assert cost.routes == {"spill.valid": keys, "spill.invalid": len(range(0, keys, REPEAT_EVERY))}
            micros = cost.cpu_seconds / sum(cost.routes.values()) * 1e6
            in_memory = in_memory or micros
            lines.append((f"{keys:,}", memory, f"{micros:.1f}", f"{in_memory / micros:.2f}×", f"{cost.peak_mib:.0f}"))
    header = ("Keys", "--memory", "CPU, µs a record", "Speed", "Process's peak, MiB")
    print_table("`run` with exact `duplicates` as its only step", header, lines)


if __name__ == "__main__":
    main()
