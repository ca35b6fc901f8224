"""Works on a whole column of texts at once.

A string method costs far more to call than to run on twenty characters. So a column is joined into one string with
`END` between its values, changed by a few calls, and split again. That pass sees each word by itself; where a word's
neighbours matter it writes `ALONE`, and the value is done again the ordinary way. Values that hold either character
are done that way too, so the result never depends on what else is in the batch.
"""

from collections.abc import Callable, Mapping
from typing import TypeVar

T = TypeVar("T")

END = "\0"
SPACED_END = f" {END} "
ALONE = "\1"


def settle(texts: list[str], results: list[str], alone: Callable[[str], T]) -> list[str | T]:
    """Takes the results of a joined pass, and redoes those that it could not settle."""
    if len(results) != len(texts):
        return list(map(alone, texts))
    return [alone(text) if ALONE in result else result for text, result in zip(texts, results, strict=True)]


def split_spaced(words: list[str]) -> list[str]:
    """Joins each value's words by a space."""
    return list(map(str.strip, " ".join(words).split(END)))


def translate_all(texts: list[str], table: Mapping[int, int | None]) -> list[str]:
    """`str.translate` looks each ASCII character up once a call, but any other text one character at a time."""
    joined = END.join(texts)
    if joined.isascii() and len(results := joined.translate(table).split(END)) == len(texts):
        return results
    return [text.translate(table) for text in texts]
