"""A batch's records between the bytes that came in and the bytes that go out, with no more JSON work than is needed."""

from collections.abc import Callable, Sequence
from itertools import repeat
from typing import Any, TypeAlias

import msgspec

from streamsift.batch import Ledger
from streamsift.fields import MESSAGE, RESERVED_KEYS
from streamsift.formats.codec import decode_records, encode, encode_all
from streamsift.model import Dead, Record

Decode: TypeAlias = Callable[[Sequence[bytes]], tuple[list[Record], dict[int, Dead]]]


class Appender:
    """Encodes records that have only gained keys, as the bytes that they came in with those keys at the end."""

    def __init__(self, keys: Sequence[str]) -> None:
        self.keys = keys
        """All the top-level keys that steps may write."""
        self.awkward = {key for key in keys if encode(key)[1:-1] != key.encode()}
        """Those that need escaping, which a struct's field cannot have."""
        self._plain = [key for key in keys if key not in self.awkward]
        names = {f"field{number}": key for number, key in enumerate(self._plain)}
        self._gained = msgspec.defstruct("Gained", [(name, Any) for name in names], rename=names, gc=False)

    def encode(self, values: list[bytes], records: list[Record]) -> list[bytes]:
        if not self._plain:
            return values
        columns = [map(dict.get, records, repeat(key), repeat(msgspec.UNSET)) for key in self._plain]
        gains = encode_all(list(map(self._gained, *columns)))
        return [
            value if gained == b"{}" else value[:-1] + b"," + gained[1:]
            for value, gained in zip(values, gains, strict=True)
        ]


class Decoded:
    """`part` decodes just the keys that the rules name. The rest are then read only if a record has to be rewritten."""

    def __init__(self, ledger: Ledger, part: Decode | None, appender: Appender) -> None:
        self._ledger, self._values, self._appender = ledger, ledger.arrivals.values, appender
        self._is_partial = part is not None
        self.records, dead = (part or decode_records)(self._values)
        ledger.dead = dead | ledger.dead
        self._rewritten: set[int] = set()
        """The rows that appending cannot encode."""
        present: set[str] = set().union(*self.records)
        for key in present.intersection(RESERVED_KEYS):
            self._take_out(key)
        for key in present.intersection(appender.keys):
            self._rewritten.update(row for row, record in enumerate(self.records) if key in record)
        if appender.keys and not (all(self.records) and all(map(bytes.endswith, self._values, repeat(b"}")))):
            rows = range(len(self.records))
            self._rewritten.update(row for row in rows if not (self.records[row] and self._values[row].endswith(b"}")))

    def attach_verdicts(self, rows: Sequence[int]) -> None:
        errors, warnings = self._ledger.errors, self._ledger.warnings
        invalid = list(filter(errors.__contains__, rows)) if errors else []
        for row in invalid:
            self.records[row]["_errors"] = errors[row]
        for row in filter(warnings.__contains__, rows) if warnings else ():
            self.records[row]["_warnings"] = warnings[row]
            self._rewritten.add(row)
        if invalid:
            self._rewritten.update(invalid)
            for row, original in zip(invalid, self._originals(invalid), strict=True):
                self.records[row]["_original"] = original

    def whole(self, row: int) -> Record:
        """The record as the steps left it, with its verdict."""
        record = self.records[row]
        return (record.get("_original") or self._originals([row])[0]) | record if self._is_partial else record

    def encode(self, rows: list[int]) -> list[bytes]:
        rewritten = self._rewritten
        for key in self._appender.awkward:
            rewritten.update(row for row in rows if key in self.records[row])
        if rewritten.issuperset(rows):
            return encode_all(list(map(self.whole if self._is_partial else self.records.__getitem__, rows)))
        values = self._appender.encode([self._values[row] for row in rows], [self.records[row] for row in rows])
        if rewritten.isdisjoint(rows):
            return values
        return [encode(self.whole(row)) if row in rewritten else value for row, value in zip(rows, values, strict=True)]

    def as_it_arrived(self, row: int) -> bytes:
        """In a file, a record's `_kafka` object plays the message around the value, so it is no part of the value."""
        if row not in self._ledger.stand_ins or self._ledger.arrivals.timestamp(row) is not None:
            return self._values[row]
        (record,), _ = decode_records([self._values[row]])
        del record[MESSAGE]
        return encode(record)

    def _take_out(self, key: str) -> None:
        for row, record in enumerate(self.records):
            if key in record:
                value = record.pop(key)
                self._rewritten.add(row)
                if key == MESSAGE:
                    self._ledger.stand_ins[row] = value if type(value) is dict else {}

    def _originals(self, rows: Sequence[int]) -> list[Record]:
        originals, _ = decode_records([self._values[row] for row in rows])
        for key in RESERVED_KEYS:
            for original in originals:
                original.pop(key, None)
        return originals
