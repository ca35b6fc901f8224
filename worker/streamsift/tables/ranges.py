"""Which row's range holds a value: one binary search, however the ranges overlap.

Each group of rows is flattened once into the points at which the answer changes. A point has two answers: for the
stretch just before it, and for the point itself. So any ordered values will do, whole or not.
"""

from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from heapq import heappop, heappush
from itertools import repeat
from typing import Any, TypeAlias

from streamsift.tables.pieces import ABSENT, in_order, release

Point: TypeAlias = Any
"""A bound or a value: an integer, a decimal or a text."""

OUTSIDE = -2
"""The answer where a group exists, and none of its rows fits. For no such group it is `ABSENT`."""


class _Open:
    """A bound that lies beyond every value, on one side."""

    def __init__(self, is_low: bool) -> None:
        self._is_low = is_low

    def __lt__(self, other: object) -> bool:
        return self._is_low and other is not self

    def __gt__(self, other: object) -> bool:
        return not self._is_low and other is not self


LOWEST, HIGHEST = _Open(is_low=True), _Open(is_low=False)


class Ranges:
    """A group is known by the number of its first row. Of the rows that fit, the lowest number wins."""

    def __init__(self, groups: Iterable[Sequence[int]], starts: Sequence[Point], ends: Sequence[Point]) -> None:
        """Each group lists its first row first. Bounds are inclusive. A row that ends before it starts is unused."""
        compact = all(map(_fits_a_word, starts)) and all(map(_fits_a_word, ends))
        self._points: Any = array("q") if compact else []
        self._answers = array("i")
        # One entry more than there are rows, so that the group ABSENT leads to slot 0.
        self._first, self._last = array("i", [0]) * (len(starts) + 1), array("i", [0]) * (len(starts) + 1)
        self._close(ABSENT)
        for rows in groups:
            self._first[rows[0]] = len(self._points)
            self._add(rows, starts, ends)
            self._last[rows[0]] = len(self._points) - 1

    def __del__(self) -> None:
        if isinstance(self._points, list):
            release(self._points)

    def find(self, groups: Sequence[int], values: Sequence[Point]) -> list[int]:
        """For each group and value: the row that fits, `OUTSIDE` or `ABSENT`."""
        points, answers, first, last = self._points, self._answers, self._first, self._last
        lows, highs = [first[group] for group in groups], [last[group] for group in groups]
        slots = map(bisect_left, repeat(points), values, lows, highs)
        return [answers[2 * slot + (points[slot] == value)] for slot, value in zip(slots, values, strict=True)]

    def around(self, group: int, value: Point) -> list[tuple[Point, int]]:
        """The nearest bound below a value and the nearest above, where there is one, each with the row that has it."""
        first, last = self._first[group], self._last[group]
        above = bisect_left(self._points, value, first, last)
        slots = [slot for slot in (above - 1, above) if first <= slot < last]
        return [(self._points[slot], self._answers[2 * slot + 1]) for slot in slots]

    def _add(self, rows: Sequence[int], starts: Sequence[Point], ends: Sequence[Point]) -> None:
        usable = array("i", (row for row in rows if not starts[row] > ends[row]))
        before = OUTSIDE
        for point, at, after in _sweep(iter(in_order(usable, starts)), starts, ends):
            if point is not LOWEST and not before == at == after:
                self._points.append(point)
                self._answers.extend((before, at))
            before = after
        self._close(before)

    def _close(self, answer: int) -> None:
        """Ends a group with the answer beyond its last point. The point that goes with it is never searched."""
        self._points.append(0)
        self._answers.extend((answer, answer))


def _sweep(waiting: Iterator[int], starts: Sequence[Point], ends: Sequence[Point]) -> Iterator[tuple[Point, int, int]]:
    """Each point at which a row starts or the winner ends, with the winner at it and just after it."""
    active: list[int] = []
    coming = next(waiting, None)
    while active or coming is not None:
        point = HIGHEST if coming is None else starts[coming]
        if active and ends[active[0]] < point:
            point = ends[active[0]]
        while coming is not None and starts[coming] == point:
            heappush(active, coming)
            coming = next(waiting, None)
        if point is HIGHEST:
            break
        at = active[0]
        while active and not ends[active[0]] > point:
            heappop(active)
        yield point, at, active[0] if active else OUTSIDE
    release(active)


def _fits_a_word(bound: Point) -> bool:
    return -(2**63) <= bound < 2**63 if type(bound) is int else bound is LOWEST or bound is HIGHEST
