"""A CSV, TSV or xlsx file as a header and the rows below it. Inputs and tables share this much."""

import re
from collections.abc import Callable, Collection, Iterator
from itertools import chain
from typing import NamedTuple

from streamsift.formats.decoding import Text
from streamsift.formats.delimited import read_delimited
from streamsift.formats.headers import HEAD_ROWS, Row, column_names, extent, find_header, is_empty
from streamsift.formats.source import Source
from streamsift.model import ConfigError, Dead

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

        blocks, raw = read_xlsx(source), _utf8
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
            return Sheet(line, columns, blocks, raw)
    return None


def ragged(cells: list[str], width: int) -> Dead | None:
    if (count := extent(cells)) <= width:
        return None
    return Dead("ragged", f"the row has {count} cells and the header {width}; quote a cell that holds the separator")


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
