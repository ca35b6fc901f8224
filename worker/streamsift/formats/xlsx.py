"""A workbook's sheet of data as rows of text, with dates and numbers as its author saw them."""

import csv
import io
import logging
import re
import tempfile
import warnings
from collections.abc import Collection, Iterator
from contextlib import closing
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from itertools import filterfalse, islice
from typing import IO, Any

import openpyxl
from openpyxl.utils.escape import unescape

from streamsift.formats.headers import HEAD_ROWS, Row, is_empty
from streamsift.formats.names import fold
from streamsift.formats.source import Source
from streamsift.model import ConfigError

_log = logging.getLogger(__name__)
_ROWS_AT_A_TIME = 1000
_DIGIT_MASK = re.compile(r"0+(?:[- ]0+)*")
_DECIMALS = re.compile(r"\.(0+)")
_TIME_OF_DAY = re.compile(r"[hs]", re.IGNORECASE)
_DECORATION = re.compile(r'\[[^\]]*\]|"[^"]*"|\\')


def read_xlsx(source: Source, names: Collection[str]) -> Iterator[list[Row]]:
    # A zip file is read from its end, which a pipe or a gzip stream cannot offer.
    with tempfile.TemporaryFile() as copy:
        copy.writelines(source.chunks())
        rows = _rows(copy, source.name, names)
        while block := _take(rows, source.name):
            yield block


def _take(rows: Iterator[Row], name: str) -> list[Row]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(islice(rows, _ROWS_AT_A_TIME))
    except Exception as error:  # openpyxl lets through whatever zip, XML or its own lookups raise.
        raise ConfigError("this is not an .xlsx workbook, or it is damaged or cut short", name) from error


def _rows(file: IO[bytes], name: str, names: Collection[str]) -> Iterator[Row]:
    with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
        sheets: list[Any] = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        for sheet in sheets:
            sheet.reset_dimensions()  # Many writers record a wrong size, and rows beyond it would be lost.
        heads = {sheet: list(islice(filterfalse(is_empty, _cells(sheet)), HEAD_ROWS)) for sheet in sheets}
        filled = [sheet for sheet in sheets if heads[sheet]]
        if not filled:
            return
        chosen = max(filled, key=lambda sheet: _promise(heads[sheet], names))
        if others := ", ".join(f"'{sheet.title}'" for sheet in filled if sheet is not chosen):
            _log.warning("%s: only the sheet '%s' is read, not %s", name, chosen.title, others)
        width = 0
        for number, cells in enumerate(_cells(chosen), 1):
            # A sheet does not store the empty cells at the end of a row, but they are there.
            width = max(width, len(cells))
            cells += [""] * (width - len(cells))
            yield number, cells, _as_csv(cells)


def _promise(head: list[list[str]], names: Collection[str]) -> tuple[int, bool]:
    """Ranks sheets by the fields that a row names, then by having rows and columns, which a page of notes has not."""
    wanted = set(map(fold, names))
    named = max(len(wanted.intersection(map(fold, cells))) for cells in head)
    return named, sum(len(list(filter(None, cells))) > 1 for cells in head) > 1


def _cells(sheet: Any) -> Iterator[list[str]]:
    for row in sheet.iter_rows():
        cells = ["" if cell.value is None else _text(cell.value, cell.number_format or "") for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        yield cells


def _as_csv(cells: list[str]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(cells)
    return line.getvalue()


def _text(value: object, number_format: str) -> str:
    if isinstance(value, str):
        return unescape(value).encode("utf-16", "surrogatepass").decode("utf-16", "replace") if "_x" in value else value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | float):
        return _number(value, _plain(number_format))
    if isinstance(value, datetime) and value.time() == time() and not _TIME_OF_DAY.search(_plain(number_format)):
        return value.date().isoformat()
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        return f"{'-' if value < timedelta() else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)


@lru_cache(maxsize=256)
def _plain(number_format: str) -> str:
    """The format for a positive value, without its colours, locale and literal text."""
    return _DECORATION.sub("", number_format).partition(";")[0]


def _number(value: int | float, number_format: str) -> str:
    """Plain digits, with the zeros that the format adds. Nothing is rounded but the noise of binary fractions."""
    text = str(value) if isinstance(value, int) else f"{Decimal(f'{value:.15g}'):f}"
    if text.isdecimal() and _DIGIT_MASK.fullmatch(number_format) and len(text) <= number_format.count("0"):
        digits = iter(text.zfill(number_format.count("0")))
        return "".join(next(digits) if mark == "0" else mark for mark in number_format)
    if (decimals := _DECIMALS.search(number_format)) and not {"%", "E"} & set(number_format):
        whole, _, fraction = text.partition(".")
        return f"{whole}.{fraction.ljust(len(decimals[1]), '0')}"
    return text
