"""Scores rules/people.yaml on the synthetic FEBRL data sets, by pairs, and Splink on the same rows."""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from itertools import combinations
from pathlib import Path

from streamsift.engine.load import load
from tests.benchmarks.report import print_table

RULES = Path(__file__).parents[2] / "rules" / "people.yaml"
SPLINK = Path(__file__).parent / "peers" / "splink_people.py"
THRESHOLDS = (0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99)

Pairs = set[frozenset[str]]


def read_people(folder: Path, sets: list[str]) -> list[dict[str, str]]:
    texts = [(folder / f"dataset{name}.csv").read_text() for name in sets]
    return [person for text in texts for person in csv.DictReader(text.splitlines(), skipinitialspace=True)]


def true_pairs(people: list[dict[str, str]]) -> Pairs:
    """The N of `rec-N-…` says who a row is. The rules never compare it."""
    rows = defaultdict(list)
    for person in people:
        rows[person["rec_id"].split("-")[1]].append(person["rec_id"])
    return {frozenset(pair) for ids in rows.values() for pair in combinations(ids, 2)}


def our_pairs(file: Path) -> Pairs:
    command = [sys.executable, "-m", "streamsift", "run", RULES, file, "--out", file.parent]
    subprocess.run(command, check=True, capture_output=True)
    messages = map(json.loads, (file.parent / "people.pairs.jsonl").read_bytes().splitlines())
    return {frozenset((message["rec_id"], message["earlier"]["record"]["rec_id"])) for message in messages}


def splink_pairs(python: str, file: Path) -> dict[float, Pairs]:
    """The pairs at each threshold of probability. Splink blocks on the rule set's own keys."""
    keys = json.dumps(load(RULES).window_specs[0].keys)
    output = subprocess.run([python, SPLINK, file, keys], check=True, stdout=subprocess.PIPE, text=True).stdout
    scored = list(csv.reader(output.splitlines()))
    return {least: {frozenset((a, b)) for a, b, chance in scored if float(chance) >= least} for least in THRESHOLDS}


def f1(found: Pairs, true: Pairs) -> float:
    return 2 * len(found & true) / (len(found) + len(true))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds dataset4a.csv and the others")
    parser.add_argument("--sets", nargs="+", default=["4a", "4b"], help="read as one stream")
    parser.add_argument("--splink", metavar="PYTHON", help="the interpreter of an environment with splink and pandas")
    options = parser.parse_args()
    people = read_people(options.folder, options.sets)
    true, lines = true_pairs(people), []
    for title, change in (("all", {}), ("no soc_sec_id", {"soc_sec_id": ""})):
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(scratch) / "people.csv"
            with file.open("w", newline="") as output:
                writer = csv.DictWriter(output, list(people[0]))
                writer.writeheader()
                writer.writerows(person | change for person in people)
            results = {"people.yaml": our_pairs(file)}
            if options.splink:
                pairs = splink_pairs(options.splink, file)
                best = max(pairs, key=lambda least, pairs=pairs: f1(pairs[least], true))
                results |= {"Splink, at 0.5": pairs[0.5], f"Splink, at its best ({best})": pairs[best]}
        for name, found in results.items():
            lines.append((title, name, f"{len(found - true)}", f"{len(true - found)}", f"{f1(found, true):.4f}"))
    header = ("Columns", "Matcher", "False pairs", "Missed pairs", "F1")
    print_table(f"FEBRL {' + '.join(options.sets)}: {len(people):,} rows, {len(true):,} true pairs", header, lines)


if __name__ == "__main__":
    main()
