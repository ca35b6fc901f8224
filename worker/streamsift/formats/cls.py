"""A line of a QualityStage classification file."""

import re

COLUMNS = ["value", "standard", "class", "threshold"]

_PIECE = re.compile(r'\s*(?:"(?P<quoted>[^"]*)"(?=[\s;]|$)|(?P<bare>[^\s";][^\s;]*)|(?P<end>;|$))')
_CLASS = re.compile(r"[A-Za-z0]")
_THRESHOLD = re.compile(r"[0-9]+(\.[0-9]*)?")
_SHAPE = "a line is VALUE STANDARD CLASS [THRESHOLD], with double quotes around a standard that has spaces"


def parse_line(line: str) -> list[str] | None:
    """The line's four cells, or None if it holds no entry. ValueError if it is malformed."""
    if line.lstrip().upper().startswith("\\FORMAT\\"):
        return None
    words = _words(line)
    if not words:
        return None
    if len(words) == 2 and words[1] == "0":
        words.insert(1, "")
    if len(words) not in (3, 4) or not words[0].strip():
        raise ValueError(_SHAPE)
    if not _CLASS.fullmatch(words[2]):
        raise ValueError(f"the class must be one letter or 0; {_SHAPE}")
    if len(words) == 4 and not _THRESHOLD.fullmatch(words[3]):
        raise ValueError(f"the threshold must be a number; {_SHAPE}")
    return [*words, ""][:4]


def _words(line: str) -> list[str]:
    words: list[str] = []
    at = 0
    while piece := _PIECE.match(line, at):
        if piece["end"] is not None:
            return words
        words.append(piece["bare"] or piece["quoted"])
        at = piece.end()
    raise ValueError("a double quote is not closed, or has no space after it")
