"""What one `duplicates` step needs of its window."""

from dataclasses import dataclass
from typing import Self

from streamsift.model import Micros, Record

ORIGIN = "_kafka.origin"
"""The name under which a record's origin is held, beside its fields."""


@dataclass(frozen=True, slots=True)
class WindowSpec:
    name: str
    keys: tuple[tuple[str, ...], ...]
    """The fields of each key."""
    held: tuple[str, ...]
    """The fields that are remembered of a record, apart from its keys and its time."""
    within: Micros
    grace: Micros

    @property
    def retention(self) -> Micros:
        """How far the input must move past a record before it is forgotten."""
        return self.within + self.grace

    def as_json(self) -> Record:
        keys, held = [list(key) for key in self.keys], list(self.held)
        return {"name": self.name, "keys": keys, "held": held, "within": self.within, "grace": self.grace}

    @classmethod
    def from_json(cls, given: Record) -> Self:
        keys, held = tuple(map(tuple, given["keys"])), tuple(given["held"])
        return cls(given["name"], keys, held, given["within"], given["grace"])

    def lacks(self, wanted: "WindowSpec") -> str | None:
        """What a window written under this spec does not hold for `wanted`, as a phrase. None if it can serve.

        Durations may change: a longer window warns of what the shorter one had already forgotten.
        """
        missing = [f"the key [{', '.join(key)}]" for key in wanted.keys if key not in self.keys]
        missing += [
            "the origins of records" if name == ORIGIN else f"the field '{name}'"
            for name in wanted.held
            if name not in self.held
        ]
        return " and ".join(missing) or None
