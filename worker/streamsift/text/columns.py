"""Works on a whole column of texts at once.

A string method costs far more to call than to run on twenty characters. So a column is joined into one string with
`END` between its values, changed by a few calls, and split again. That pass sees each word by itself; where a word's
neighbours matter it writes `ALONE`, and the value is done again the ordinary way. Values that hold either character
are done that way too, so the result never depends on what else is in the batch.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

END = "\0"
SPACED_END = f" {END} "
ALONE = "\1"


def settle(texts: list[str], joined: str, alone: Callable[[str], Any], end: str = END) -> list[Any]:
    """Splits the result of a joined pass, and redoes the values that it could not settle."""
    results = joined.split(end)
    if len(results) != len(texts):
        return list(map(alone, texts))
    if ALONE not in joined:
        return results
    return [alone(text) if ALONE in result else result for text, result in zip(texts, results, strict=True)]


def settle_words(texts: list[str], words: Iterable[str], alone: Callable[[str], Any]) -> list[Any]:
    """As `settle`, for a pass that gave words with `END` among them. Each value's words are joined by a space."""
    joined = " ".join(words)
    if ALONE not in joined and len(results := joined.split(SPACED_END)) == len(texts) == joined.count(END) + 1:
        return results
    return settle(texts, joined.replace(f" {END}", END).replace(f"{END} ", END), alone)


def translate_all(texts: list[str], table: Mapping[int, int | None]) -> list[str]:
    """`str.translate` looks each ASCII character up once a call, but any other text one character at a time."""
    joined = END.join(texts)
    if joined.isascii() and len(results := joined.translate(table).split(END)) == len(texts):
        return results
    return [text.translate(table) for text in texts]
