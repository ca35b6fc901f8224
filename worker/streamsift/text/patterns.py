"""Matches a string of classes against patterns, in time linear in its length.

Each operand that takes a token is a *position*, and knows the positions that may come next, in the order in which a
backtracking matcher would try them. One pass from the last token to the first finds, for each token, the positions
from which the rest can still match. A pass forwards then takes the first such position each time, and never goes back.
"""

from collections import deque
from collections.abc import Collection, Iterable, Sequence
from itertools import count
from typing import NamedTuple, TypeAlias

from streamsift.text.memo import own_memo
from streamsift.text.pattern_syntax import CLASSES, Capture, Choice, Node, One, Repeat, Series

_Next: TypeAlias = tuple[int, ...]
_ACCEPT = 0
_MOST_EXPLORED = 2_000


class Run(NamedTuple):
    """Neighbouring tokens that one field captures."""

    field: str
    as_written: bool
    start: int
    end: int


class Patterns:
    def __init__(self, patterns: Sequence[Node]) -> None:
        self._classes: list[frozenset[str]] = [frozenset()]
        self._captures: list[frozenset[tuple[str, bool]]] = [frozenset()]
        self._next: list[_Next] = [()]
        self._loops = count(-1, -1)
        self._firsts = [self._link(pattern, (_ACCEPT,), frozenset()) for pattern in patterns]
        self._first = _once_each(position for first in self._firsts for position in first)
        self.fields = list(dict.fromkeys(field for pattern in patterns for field in _fields(pattern)))
        masks = list(map(_bits, self._next))
        self._taking = {
            kind: [(1 << position, masks[position]) for position, each in enumerate(self._classes) if kind in each]
            for kind in CLASSES
        }
        self._viable = own_memo(self, Patterns._step_back, limit=10_000)
        self._matches = own_memo(self, Patterns._match, limit=10_000)

    def match(self, classes: str) -> tuple[Run, ...] | None:
        """The runs that the first pattern to fit captures, in order; or None if none fits."""
        return self._matches[classes]

    def never_chosen(self, classes: Collection[str]) -> list[int]:
        """The patterns that are the first to fit no string of these classes. Gives none if it is too costly to tell."""
        firsts, unchosen = list(map(_bits, self._firsts)), set(range(len(self._firsts)))
        reached, waiting = {1 << _ACCEPT}, deque([1 << _ACCEPT])
        while waiting and unchosen:
            if len(reached) > _MOST_EXPLORED:
                return []
            viable = waiting.popleft()
            unchosen.discard(next((order for order, first in enumerate(firsts) if first & viable), -1))
            new = {self._step_back((kind, viable)) for kind in classes} - reached
            reached |= new
            waiting += new
        return sorted(unchosen)

    def _link(self, node: Node, after: _Next, captures: frozenset[tuple[str, bool]]) -> _Next:
        """Adds the node's positions, given those that follow it, and returns those with which it may begin."""
        match node:
            case One(classes):
                self._classes.append(classes)
                self._captures.append(captures)
                self._next.append(after)
                return (len(self._next) - 1,)
            case Series(parts):
                for part in reversed(parts):
                    after = self._link(part, after, captures)
                return after
            case Choice(parts):
                return _once_each(first for part in parts for first in self._link(part, after, captures))
            case Capture(part, field, as_written):
                others = {capture for capture in captures if capture[0] != field}
                return self._link(part, after, frozenset({*others, (field, as_written)}))
            case Repeat(part):
                loop, added = next(self._loops), len(self._next)
                first = self._link(part, (loop,), captures)
                again = _replaced(first, loop, ()) + after
                self._next[added:] = [_replaced(following, loop, again) for following in self._next[added:]]
                return _replaced(first, loop, after)

    def _step_back(self, step: tuple[str, int]) -> int:
        """The positions that take this class and lead to a viable one. Sets of positions are bits."""
        kind, viable = step
        return sum(bit for bit, following in self._taking[kind] if following & viable)

    def _match(self, classes: str) -> tuple[Run, ...] | None:
        viable = [1 << _ACCEPT]
        for kind in reversed(classes):
            viable.append(self._viable[kind, viable[-1]])
        path, choices = [], self._first
        for positions in reversed(viable):
            for position in choices:
                if positions >> position & 1:
                    break
            else:
                return None
            path.append(position)
            choices = self._next[position]
        return self._runs(path)

    def _runs(self, path: list[int]) -> tuple[Run, ...]:
        runs: list[Run] = []
        starts: dict[tuple[str, bool], int] = {}
        for token, position in enumerate(path):
            captures = self._captures[position]
            if captures != starts.keys():
                runs += [Run(*capture, starts.pop(capture), token) for capture in starts.keys() - captures]
                starts |= dict.fromkeys(captures.difference(starts), token)
        return tuple(runs)


def _bits(positions: _Next) -> int:
    return sum(1 << position for position in positions)


def _once_each(positions: Iterable[int]) -> _Next:
    return tuple(dict.fromkeys(positions))


def _replaced(positions: _Next, old: int, new: _Next) -> _Next:
    if old not in positions:
        return positions
    at = positions.index(old)
    return _once_each(positions[:at] + new + positions[at + 1 :])


def _fields(node: Node) -> list[str]:
    match node:
        case One():
            return []
        case Series(parts) | Choice(parts):
            return [field for part in parts for field in _fields(part)]
        case Repeat(part):
            return _fields(part)
        case Capture(part, field, _):
            return [*_fields(part), field]
