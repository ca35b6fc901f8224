"""Decides whether two contenders did the same work."""

from collections.abc import Iterable

import msgspec

_decode = msgspec.json.Decoder().decode
_canonical = msgspec.json.Encoder(order="sorted").encode


class Digest:
    """A summary of outputs that ignores their order, the order of keys and the wording of failures.

    Which copy of a resubmitted claim is read first depends on how partitions interleave. So ids are summed apart from
    the rest: every id must appear once, and everything else must be equal, route included.
    """

    def __init__(self) -> None:
        self.counts = {"valid": 0, "invalid": 0}
        self._ids = self._contents = 0

    def add(self, route: str, values: Iterable[bytes]) -> None:
        for record in map(_decode, values):
            self.counts[route] += 1
            self._ids += hash(record.pop("claim_id"))
            if "_errors" in record:
                record["_errors"] = [(each["step"], each["code"], each.get("line")) for each in record["_errors"]]
                del record["_original"]["claim_id"]
            self._contents += hash((route, _canonical(record)))

    def check(self, expected: "Digest", who: str) -> None:
        if vars(self) != vars(expected):
            raise SystemExit(f"{who} disagrees with straight-line Python: {self.counts} against {expected.counts}")
