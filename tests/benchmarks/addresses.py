"""Scores and times rules/addresses.yaml on labelled addresses, beside the usaddress library if it is installed.

The file is JSON Lines of `{"address": text, "tokens": [[token, label], ...]}`, with usaddress's labels. A hash of the
address puts each in the three quarters that the rule set was tuned on, or in the quarter that was held back.
"""

import argparse
import hashlib
import json
import re
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import streamsift
from tests.benchmarks.report import print_table

RULES = Path(__file__).parents[2] / "rules" / "addresses.yaml"
LABELS = {"house": "AddressNumber", "street": "StreetName", "city": "PlaceName", "state": "StateName", "zip": "Zip"}
ORDINARY_EXTRAS = ("Occupancy",)
ROUNDS = 5

Parts = dict[str, str]
Splitter = Callable[[list[str]], list[Parts | None]]
"""None for an address that it refuses."""


def bare(text: str | None) -> str:
    """Letter case, spaces and punctuation aside."""
    return re.sub(r"[\W_]", "", (text or "").upper())


def parts_of(tokens: list[tuple[str, str]]) -> Parts:
    return {
        part: "".join(token for token, label in tokens if label.startswith(prefix)) for part, prefix in LABELS.items()
    }


def is_ordinary(tokens: list[tuple[str, str]]) -> bool:
    """Number, street, city, state and ZIP, and at most a unit besides."""
    known = (*LABELS.values(), *ORDINARY_EXTRAS)
    return all(parts_of(tokens).values()) and all(label.startswith(known) for _, label in tokens)


def share(right: list[bool]) -> str:
    return f"{sum(right) / max(len(right), 1):.1%} of {len(right)}"


def is_right(found: Parts | None, row: dict) -> bool:
    wanted = parts_of(row["tokens"])
    return found is not None and all(bare(found.get(part)) == bare(wanted[part]) for part in LABELS)


def is_held_back(row: dict) -> bool:
    digest = hashlib.sha256(row["address"].encode()).digest()
    return digest[0] % 2 == digest[1] % 2 == 1


def rule_set() -> Splitter:
    rules = streamsift.load(RULES)
    return lambda addresses: [
        verdict.record if verdict.valid else None
        for verdict in rules.judge_many([{"address": address} for address in addresses])
    ]


def library() -> Splitter:
    import usaddress

    return lambda addresses: [parts_of(usaddress.parse(address)) for address in addresses]


def measure(make: Callable[[], Splitter], rows: list[dict]) -> list[str]:
    """Each round has a new splitter, so that nothing it remembers from an earlier one helps it."""
    addresses, seconds = [row["address"] for row in rows], []
    for _ in range(ROUNDS):
        split = make()
        began = time.process_time()
        found = split(addresses)
        seconds.append(time.process_time() - began)
    right = list(map(is_right, found, rows))
    ordinary = [good for good, row in zip(right, rows, strict=True) if is_ordinary(row["tokens"])]
    refused = found.count(None)
    return [
        share(ordinary),
        share(right),
        f"{refused / len(rows):.1%}",
        f"{(len(rows) - sum(right) - refused) / len(rows):.1%}",
        f"{min(seconds) / len(rows) * 1e6:.0f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--part", choices=("held-back", "tuned", "all"), default="held-back")
    parser.add_argument("--no-commas", action="store_true", help="take the commas out of each address")
    options = parser.parse_args()
    rows = [json.loads(line) for line in options.file.read_text("utf-8").splitlines()]
    rows = [row for row in rows if options.part in ("all", "held-back" if is_held_back(row) else "tuned")]
    if options.no_commas:
        rows = [row | {"address": row["address"].replace(",", "")} for row in rows]
    splitters = {"addresses.yaml": rule_set} | ({"usaddress": library} if find_spec("usaddress") else {})
    header = ("Splitter", "Ordinary", "All", "Refused", "Wrong", "CPU µs each")
    results = [[name, *measure(make, rows)] for name, make in splitters.items()]
    print_table(f"House, street, city, state and ZIP all right ({options.part})", header, results)


if __name__ == "__main__":
    main()
