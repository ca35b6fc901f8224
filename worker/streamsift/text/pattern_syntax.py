"""Reads the pattern language of `classify` into a tree."""

import re
import string
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

from streamsift.model import unknown

CLASSES = frozenset(string.ascii_uppercase + "^+><@-/#&()~")
MOST_OPERANDS = 500
_DEEPEST = 30
_SYMBOL = re.compile(r"\.\.\.|\$\w*|:(?:\w+(?:\.\w+)*)?|\\.|\S")


@dataclass(frozen=True, slots=True)
class One:
    """One token of any of these classes."""

    classes: frozenset[str]


@dataclass(frozen=True, slots=True)
class Series:
    parts: tuple["Node", ...]


@dataclass(frozen=True, slots=True)
class Choice:
    """The first of these that lets the rest match."""

    parts: tuple["Node", ...]


@dataclass(frozen=True, slots=True)
class Repeat:
    """Once, and then as often as it takes more tokens and lets the rest match."""

    part: "Node"


@dataclass(frozen=True, slots=True)
class Capture:
    part: "Node"
    field: str
    as_written: bool


Node: TypeAlias = One | Series | Choice | Repeat | Capture

_NOTHING = Series(())
_SHORTHANDS: dict[str, Node] = {
    "?": Repeat(One(frozenset("+"))),
    "&": One(CLASSES),
    "*": Choice((Repeat(One(CLASSES)), _NOTHING)),
}


def parse_pattern(text: str, parts: Mapping[str, str]) -> Node:
    """Reads a pattern, with each `$name` replaced by that part. Raises ValueError."""
    return _Parser(parts).whole(text)


class _Parser:
    def __init__(self, parts: Mapping[str, str]) -> None:
        self._parts = parts
        self._symbols: list[str] = []
        """What is left to read, last first."""
        self._open: list[str] = []
        """The brackets and parts that are being read."""
        self._operands = 0

    def whole(self, text: str) -> Node:
        outer, self._symbols = self._symbols, _SYMBOL.findall(text)[::-1]
        node = self._series("")
        self._symbols = outer
        return node

    def _peek(self) -> str:
        return self._symbols[-1] if self._symbols else ""

    def _take(self) -> str:
        return self._symbols.pop() if self._symbols else ""

    def _series(self, closer: str) -> Node:
        parts = []
        while self._peek() not in ("", "]", "}"):
            parts.append(self._operand())
        if (found := self._take()) != closer:
            raise ValueError(f"the pattern lacks a closing '{closer}'" if closer else f"'{found}' closes nothing")
        if not parts:
            raise ValueError(f"there is no operand before '{closer}'" if closer else "the pattern is empty")
        return parts[0] if len(parts) == 1 else Series(tuple(parts))

    def _operand(self) -> Node:
        as_written = self._peek() == "{"
        choices = [self._atom()]
        while self._peek() == "|":
            self._take()
            as_written &= self._peek() == "{"
            choices.append(self._atom())
        node = _choice(choices)
        if self._peek() == "...":
            self._take()
            node = Repeat(node)
        if self._peek().startswith(":"):
            if not (field := self._take()[1:]):
                raise ValueError("':' needs a field's name straight after it, as in ^:house")
            node = Capture(node, field, as_written)
        return node

    def _atom(self) -> Node:
        symbol = self._take()
        if symbol in ("[", "{") or symbol.startswith("$"):
            return self._nested(symbol)
        self._operands += 1
        if self._operands > MOST_OPERANDS:
            raise ValueError(f"the pattern has over {MOST_OPERANDS} operands, counting those of the parts that it uses")
        if symbol in _SHORTHANDS:
            return _SHORTHANDS[symbol]
        if symbol.removeprefix("\\") in CLASSES:
            return One(frozenset(symbol[-1]))
        raise ValueError(_misplaced(symbol))

    def _nested(self, symbol: str) -> Node:
        if symbol.startswith("$") and symbol in self._open:
            raise ValueError(f"{symbol} is defined by way of itself; repeat a part with ...")
        if len(self._open) == _DEEPEST:
            raise ValueError(f"the pattern is nested over {_DEEPEST} deep")
        self._open.append(symbol)
        if symbol == "[":
            node: Node = Choice((self._series("]"), _NOTHING))
        elif symbol == "{":
            node = self._series("}")
        elif symbol[1:] in self._parts:
            node = self.whole(self._parts[symbol[1:]])
        else:
            raise ValueError(unknown("part", symbol, (f"${name}" for name in self._parts)))
        self._open.pop()
        return node


def _choice(choices: list[Node]) -> Node:
    classes = [choice.classes for choice in choices if isinstance(choice, One)]
    if len(classes) == len(choices):
        return One(frozenset().union(*classes))
    return choices[0] if len(choices) == 1 else Choice(tuple(choices))


def _misplaced(symbol: str) -> str:
    if symbol in ("", "]", "}"):
        return "'|' needs an operand on each side"
    if symbol in ("|", "...") or symbol.startswith(":"):
        return f"'{symbol}' has no operand to apply to; the order is A|B...:field"
    if symbol == "0":
        return "tokens of class 0 are left out, so no pattern can name them"
    if symbol.islower():
        return f"'{symbol}' is no class; classes are capitals, a part starts with $, and a field with :"
    return f"'{symbol}' is no class; use A to Z, one of ^ + > < @ - / # \\& ( ) ~, or ? & *"
