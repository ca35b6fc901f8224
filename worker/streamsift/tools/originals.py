"""Lets a tool take rejected records as its input, by judging what they were when they first arrived."""

from collections.abc import Sequence

from streamsift.formats.codec import decode_records, encode
from streamsift.model import Arrivals, Origin, Record


class Originals:
    """Some rows of a batch, by default all, with each rejected record's `_original` in its place."""

    def __init__(self, arrivals: Arrivals, rows: Sequence[int] | None = None) -> None:
        self._arrivals = arrivals
        self._rows = range(len(arrivals.values)) if rows is None else rows
        self.values = [_original(arrivals.values[row]) for row in self._rows]
        self.dead = {index: arrivals.dead[row] for index, row in enumerate(self._rows) if row in arrivals.dead}
        self.timestamps = arrivals.timestamps and [arrivals.timestamps[row] for row in self._rows]

    def origin(self, row: int) -> Origin:
        return self._arrivals.origin(self._rows[row])

    def message(self, row: int) -> Record | None:
        return self._arrivals.message(self._rows[row])


def _original(value: bytes) -> bytes:
    if b'"_original"' not in value:
        return value
    (record,), _ = decode_records([value])
    return encode(record["_original"]) if type(record.get("_original")) is dict else value
