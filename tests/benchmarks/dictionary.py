"""Labels the same kind of text from a dictionary of a thousand entries and from one of a million."""

import argparse
import gc
import random
import string
import tempfile
import time
from pathlib import Path

import streamsift
from tests.benchmarks.report import print_table

SMALL = 1_000
BATCH = 1_000
RULES = """
name: dictionary
tables: {{terms: terms-{size}.txt}}
steps:
  - label:
      field: text
      into: labels
      mode: {mode}
      rules: [{{label: '#', dictionary: terms, whole_words: {whole}}}]
"""


def word(rng: random.Random) -> str:
    return "".join(rng.choices(string.ascii_lowercase, k=rng.randint(6, 10)))


def entries(rng: random.Random, size: int) -> list[str]:
    """One in ten has two words."""
    return [word(rng) if number % 10 else f"{word(rng)} {word(rng)}" for number in range(size)]


def records(rng: random.Random, terms: list[str], count: int) -> list[dict]:
    """Four unlisted words, and one entry from anywhere in the dictionary."""
    return [{"text": f"{word(rng)} {word(rng)} {rng.choice(terms)} {word(rng)} {word(rng)}"} for _ in range(count)]


def race(folder: Path, mode: str, whole: bool, work: dict[int, list[dict]]) -> dict[int, float]:
    """CPU microseconds for a record, by size. The sizes take turns at each batch, so noise falls on both alike."""
    rule_sets = {}
    for size in work:
        (folder / "rules.yaml").write_text(RULES.format(size=size, mode=mode, whole=whole))
        rule_sets[size] = streamsift.load(folder / "rules.yaml")
    gc.freeze()
    seconds, count = dict.fromkeys(work, 0.0), len(work[SMALL])
    for start in range(0, count, BATCH):
        for size, rules in rule_sets.items():
            began = time.process_time()
            verdicts = rules.judge_many(work[size][start : start + BATCH])
            seconds[size] += time.process_time() - began
            if not all("#" in verdict.record["labels"] for verdict in verdicts):
                raise SystemExit("an entry was not labelled")
    return {size: spent * 1e6 / count for size, spent in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=1_000_000)
    parser.add_argument("--records", type=int, default=30_000)
    options = parser.parse_args()
    rng, work, rows = random.Random(0), {}, []
    with tempfile.TemporaryDirectory() as scratch:
        for size in (SMALL, options.entries):
            terms = entries(rng, size)
            Path(scratch, f"terms-{size}.txt").write_text("\n".join(terms))
            work[size] = records(rng, terms, options.records)
        for mode, whole in (("token", True), ("character", True), ("character", False)):
            small, large = race(Path(scratch), mode, whole, work).values()
            rows.append(
                (mode if whole else f"{mode}, inside words", f"{small:.1f}", f"{large:.1f}", f"{large / small:.2f}×")
            )
    header = ("Mode", f"{SMALL:,} entries, µs", f"{options.entries:,} entries, µs", "Cost")
    print_table("Labelling from a dictionary: CPU for each record", header, rows)


if __name__ == "__main__":
    main()
