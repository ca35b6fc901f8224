"""The JSON values in a file, found without decoding them: one a line, or the elements of an array."""

import codecs
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import msgspec

from streamsift.formats.decoding import Text, detect, is_wide
from streamsift.formats.source import CHUNK_BYTES, Source
from streamsift.model import Dead

_ARRAY_OF_OBJECTS = re.compile(rb"\[\s*([{\]]|\Z)")
_TEXT = rb'"(?:[^"\\\n]++|\\.)*+"'
_TO_BRACKET = re.compile(rb'(?:[^"\[\]{}]++|%s)*+' % _TEXT)
_TO_BRACKET_OR_COMMA = re.compile(rb'(?:[^"\[\]{},]++|%s)*+' % _TEXT)
_GAP = re.compile(rb"[\s,]*+")
_CUT_SHORT = Dead("undecodable", "not JSON: the file ends with a bracket still open, so it may have been cut short")


class Items(NamedTuple):
    """Values that follow one another in a file."""

    lines: Sequence[int]
    values: list[bytes]
    """Each on one line, unless it is broken."""
    raw: list[bytes]
    dead: dict[int, Dead]


def read_json(source: Source, encoding: str | None = None) -> Iterator[Items]:
    if encoding is None and is_wide(source) and (found := detect(source.head)).upper().startswith("UTF-16"):
        encoding = found
    chunks = source.chunks()
    if encoding is not None:
        chunks = (text.encode(errors="surrogateescape") for text in Text(source, encoding).chunks())
    head = next(chunks, b"").removeprefix(codecs.BOM_UTF8)
    chunks = chain([head], chunks)
    # Where lines end in LF, a lone CR is only white space.
    line_end = b"\r" if b"\n" not in head and b"\r" in head.rstrip() else b"\n"
    if _is_document(head.lstrip(), source.suffix):
        return _Scanner(line_end).items(chunks)
    return _one_a_line(chunks, line_end)


def _is_document(head: bytes, suffix: str) -> bool:
    """Whether values run over lines or sit in an array. JSON Lines may begin with a list or a broken line."""
    first, second, *_ = [*filter(bytes.strip, head.splitlines()), b"", b""]
    if first.startswith(b"["):
        is_first_of_many = bool(second) and _compact(first) is not None
        return not is_first_of_many and (suffix == ".json" or bool(_ARRAY_OF_OBJECTS.match(head)))
    if first.strip() == b"{":
        return not second.startswith(b"{")
    goes_on = second.startswith((b" ", b"\t", b'"', b"}")) and not second.lstrip().startswith(b'{"')
    opens_list = suffix == ".json" and first.rstrip().endswith(b"[")
    return first.startswith(b"{") and (goes_on or opens_list) and _compact(first) is None


def _compact(value: bytes) -> bytes | None:
    try:
        return msgspec.json.format(value, indent=-1)
    except (ValueError, RecursionError):
        return None


def _one_a_line(chunks: Iterable[bytes], line_end: bytes) -> Iterator[Items]:
    number = 1
    for block in _whole_lines(chunks, line_end):
        block = block.removeprefix(codecs.BOM_UTF8)
        if not block.isascii():
            block = block.replace(line_end + codecs.BOM_UTF8, line_end)
        values = block.split(line_end)
        if b"\r" in block:
            values = [value.rstrip(b"\r") for value in values]
        lines: Sequence[int] = range(number, number + len(values))
        number += len(values)
        if not all(values) or any(map(bytes.isspace, values)):
            lines = [line for line, value in zip(lines, values, strict=True) if value.strip()]
            values = list(filter(bytes.strip, values))
        if values:
            yield Items(lines, values, values, {})


def _whole_lines(chunks: Iterable[bytes], line_end: bytes) -> Iterator[bytes]:
    """Runs of lines, without the end of the last."""
    unfinished: list[bytes] = []
    for chunk in chunks:
        whole, found, rest = chunk.rpartition(line_end)
        if found:
            yield b"".join([*unfinished, whole])
            unfinished.clear()
        unfinished.append(rest)
    yield b"".join(unfinished)


class _Scanner:
    """Cuts a stream of arrays and objects into elements by their brackets, holding only the one that is unfinished."""

    def __init__(self, line_end: bytes) -> None:
        self._line_end = line_end
        self._buffer = bytearray()
        self._start: int | None = None
        self._at = self._depth = 0
        self._in_array = False
        self._line, self._counted = 1, 0

    def items(self, chunks: Iterable[bytes]) -> Iterator[Items]:
        worth_scanning = 0
        for chunk in chunks:
            self._buffer += chunk
            if len(self._buffer) >= worth_scanning:
                if (items := self._scan(final=False)).values:
                    yield items
                # An unfinished text is scanned again from its quote, so a huge one must not be scanned often.
                worth_scanning = 2 * len(self._buffer) if len(self._buffer) > 4 * CHUNK_BYTES else 0
        items = self._scan(final=True)
        if self._start is None and self._in_array:
            self._start = len(self._buffer)
        if self._start is not None:
            self._add(items, len(self._buffer))
            items.dead[len(items.values) - 1] = _CUT_SHORT
        if items.values:
            yield items

    def _scan(self, *, final: bool) -> Items:
        items = Items([], [], [], {})
        while self._find_start() and (end := self._find_end(final)) is not None:
            self._add(items, end)
        done = self._at if self._start is None else self._start
        self._count_lines(done)
        del self._buffer[:done]
        self._at -= done
        self._counted = 0
        if self._start is not None:
            self._start = 0
        return items

    def _find_start(self) -> bool:
        while self._start is None:
            self._skip(_GAP)
            if self._at == len(self._buffer):
                return False
            if self._buffer[self._at] == ord("]" if self._in_array else "["):
                self._in_array = not self._in_array
                self._at += 1
            else:
                self._start = self._at
        return True

    def _find_end(self, final: bool) -> int | None:
        """Where the element ends, or None if more must be read."""
        buffer = self._buffer
        while (at := self._skip(_TO_BRACKET if self._depth else _TO_BRACKET_OR_COMMA)) < len(buffer):
            mark = chr(buffer[at])
            if mark == '"':
                if not final and buffer.find(b"\n", at) < 0:
                    return None
            elif at != self._start and (not self._depth or (mark == "{" and self._is_next_element(at))):
                self._depth = 0
                return at
            elif mark in "[{":
                self._depth += 1
            elif self._depth <= 1:
                self._depth, self._at = 0, at + 1
                return at + 1
            else:
                self._depth -= 1
            self._at = at + 1
        return None

    def _is_next_element(self, at: int) -> bool:
        """An object directly in another follows a colon. If not, the other has lost its closing brace."""
        if self._depth != 1 or self._buffer[self._start or 0] != ord("{"):
            return False
        at -= 1
        while self._buffer[at] in b" \t\r\n":
            at -= 1
        return self._buffer[at] == ord(",")

    def _skip(self, pattern: re.Pattern[bytes]) -> int:
        if match := pattern.match(self._buffer, self._at):
            self._at = match.end()
        return self._at

    def _add(self, items: Items, end: int) -> None:
        assert self._start is not None
        assert isinstance(items.lines, list)
        raw = bytes(self._buffer[self._start : end]).rstrip(b", \t\r\n")
        items.lines.append(self._count_lines(self._start))
        items.raw.append(raw)
        items.values.append(_compact(raw) or raw)
        self._start = None

    def _count_lines(self, end: int) -> int:
        self._line += self._buffer.count(self._line_end, self._counted, end)
        self._counted = end
        return self._line
