"""Splits text into the tokens that `classify` gives classes to."""

import re
import string
from unicodedata import normalize

DEFAULT_SEPARATORS = " " + "".join(character for character in string.punctuation if character not in "'.")
DEFAULT_STRIP = " ,.'\";:"
_TYPOGRAPHIC = {"'": "‘’", '"': "“”"}
_LETTER = r"[^\W\d_]"


class Tokeniser:
    """Finds tokens in the text as written, so that a capture can quote it. White space always separates."""

    def __init__(self, separators: str = DEFAULT_SEPARATORS, strip: str = DEFAULT_STRIP) -> None:
        breaks, stripped = _characters(separators), _characters(strip)
        self.kept = frozenset(breaks - stripped)
        """The separators that are tokens."""
        self.keeps_words_whole = not any(map(str.isalnum, breaks | stripped))
        self._spaced = [(each, f" {each} " if each in self.kept else " ") for each in breaks]
        drops_dots = "." in stripped - breaks
        word = rf"[^\s{_listed(breaks)}]+"
        if drops_dots:
            word = rf"(?:[^\s.{_listed(breaks)}]+|\.(?!{_LETTER}{{2}}))++\.?"
        self.find = re.compile(f"{word}|[{_listed(self.kept)}]" if self.kept else word).finditer
        self._stripped = dict.fromkeys(map(ord, stripped - {"."} if drops_dots else stripped))
        self._drop_dots = re.compile(r"(?<!\d)\.|\.(?!\d)").sub if drops_dots else None

    def spread(self, text: str) -> str:
        """Puts white space where separators are, which changes no token and leaves most words of a text plain."""
        for separator, spaced in self._spaced:
            if separator in text:
                text = text.replace(separator, spaced)
        return text

    def clean(self, written: str) -> str:
        """A token in capitals, without what is stripped. It may be empty."""
        if self._drop_dots and "." in written:
            written = self._drop_dots("", written)
        return normalize("NFC", written.translate(self._stripped).upper())


def _characters(given: str) -> set[str]:
    """A letter stands for both its cases, and a straight quote for the curly ones that editors put in its place."""
    forms = (
        form for each in given if not each.isspace() for form in (each, each.swapcase(), *_TYPOGRAPHIC.get(each, ""))
    )
    return {form for form in forms if len(form) == 1}


def _listed(characters: set[str] | frozenset[str]) -> str:
    return re.escape("".join(sorted(characters)))
