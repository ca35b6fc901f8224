"""A CSV, TSV or xlsx file as a header and the rows below it. Inputs and tables share this much."""

import logging
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from streamsift.formats.decoding import Text
from streamsift.formats.delimited import read_delimited
from streamsift.formats.headers import HEAD_ROWS, Row, column_names, extent, find_header, is_empty, is_totals, is_units
from streamsift.formats.source import Source
from streamsift.model import ConfigError, Dead

_log = logging.getLogger(__name__)
_BINARY = re.compile(r"[\x00-\x08\x0e-\x1a]")


class Sheet(NamedTuple):
    header_line: int
    columns: list[str]
    blocks: Iterator[list[Row]]
    raw: Callable[[str], bytes]
    """Turns a row's text into a dead letter's bytes."""


def read_sheet(
    source: Source, *, is_table: bool, names: Collection[str] = (), encoding: str | None = None
) -> Sheet | None:
    """None if the file holds nothing. A table has comments, and its cells will be trimmed."""
    if source.form() == "xlsx":
        from streamsift.formats.xlsx import read_xlsx

        blocks, raw = read_xlsx(source, names), _utf8
    else:
        source.wait_for_lines(2)
        text = Text(source, encoding)
        blocks, raw = read_delimited(text, source.suffix, names, is_table=is_table), text.raw
    for rows in blocks:
        place = find_header(rows, names, comments=is_table)
        if place is not None:
            line, header, _ = rows[place]
            if isinstance(header, Dead):
                raise ConfigError(f"cannot read the header: {header.message}", source.name, line)
            if _BINARY.search("".join(header)):
                raise ConfigError("this is not CSV, JSON or xlsx, or it is in an unusual encoding", source.name)
            below = rows[place + 1 :]
            columns, blocks = column_names(header, below[:HEAD_ROWS]), chain([below], blocks)
            if margin := _margin(header, below):
                columns, blocks = columns[margin:], ([_moved_left(row, margin) for row in rows] for rows in blocks)
            return Sheet(line, columns, _watched(blocks, source.name), raw)
    return None


def ragged(cells: list[str], width: int) -> Dead | None:
    if (count := extent(cells)) <= width:
        return None
    return Dead("ragged", f"the row has {count} cells and the header {width}; quote a cell that holds the separator")


def _watched(blocks: Iterator[list[Row]], name: str) -> Iterator[list[Row]]:
    """Warns of a first or last row that seems not to be data. It is read all the same, as it may well be."""
    last = None
    for rows in blocks:
        if last is None and len(first := list(islice(_filled(rows), 2))) == 2 and is_units(first[0][1], first[1][1]):
            _log.warning("%s:%d: this looks like a row of units, and is read as data", name, first[0][0])
        last = next(_filled(reversed(rows)), last)
        yield rows
    if last and is_totals(last[1]):
        _log.warning("%s:%d: this looks like a row of totals, and is read as data", name, last[0])


def _filled(rows: Iterable[Row]) -> Iterator[tuple[int, list[str]]]:
    return ((line, cells) for line, cells, _ in rows if isinstance(cells, list) and not is_empty(cells))


def _margin(header: list[str], below: list[Row]) -> int:
    """How many columns stand empty to the left of a table."""
    rows = [header, *(cells for _, cells, _ in below if isinstance(cells, list))]
    return next(at for at in range(len(header)) if any(at < len(cells) and cells[at].strip() for cells in rows))


def _moved_left(row: Row, margin: int) -> Row:
    line, cells, text = row
    if isinstance(cells, Dead):
        return row
    if not is_empty(cells[:margin]):
        return line, Dead("ragged", "the row has a filled cell to the left of the header"), text
    return line, cells[margin:], text


def _utf8(text: str) -> bytes:
    return text.rstrip("\r\n").encode()
