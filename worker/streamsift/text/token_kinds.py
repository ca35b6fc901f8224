"""The built-in kinds of token. They go by shape: `is_valid` checks check digits."""

import re
from collections.abc import Callable
from datetime import date

from streamsift.text.dates import date_reader
from streamsift.text.token_labels import Matcher, Tokens
from streamsift.text.words import MARKS

_LETTERS = rf"(?:[^\W\d_]|[{MARKS}])++"
_HOST = r"(?:[^\W_][\w-]{0,62}+\.)++(?:[^\W\d_]{2,63}|xn--[\w-]++)"
_OCTET = "(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_OUTWARD = "(?:[A-PR-UWYZ][A-HK-Y]?[0-9][0-9A-Z]?|GIR)"
_OMOCODE = "[0-9LMNPQRSTUV]"

_PHONE = r"""(?: (?:\+?1[ .-]?)? (?:\(\d{3}\)|\d{3}) [ .-]? \d{3} [ .-]? \d{4}                  # North America
               | [2-9]\d\d-\d{4}                                                                # local
               | (?=(?:\D*\d){8,15}(?:$|\ ?[ex])) \+[2-9] (?:[ .-]?(?:\d|\(\d{1,4}\)))++        # international
               | (?=(?:\D*\d){10,12}(?:$|\ ?[ex])) (?:\(0\d{1,4}\)\ ?|0\d{1,4}([ .-]?)) \d{2,8} # with a trunk 0
                 (?:(?(1)\1|[ -])\d{2,4}){0,3}
             ) (?:\ ?(?:x|ext\.?)\ ?\d{1,6})?"""
_DATE = rf"""\d{{1,4}}([-/.])\d{{1,2}}\1\d{{1,4}} | (?:19|20)\d{{6}}
           | \d{{1,2}}(?:st|nd|rd|th)?[-/. ]*{_MONTH}[a-z]*[-/., ]*\d{{4}} | \d{{1,2}}-{_MONTH}-\d\d
           | {_MONTH}[a-z]*[-/. ]*\d{{1,2}}(?:st|nd|rd|th)?[-/., ]+\d{{4}}"""
_DATE_FORMATS = ("DD/MM/YYYY", "MM/DD/YYYY", "DD/MM/YY", "MM/DD/YY", "%d-%b-%y")
_MOST_TOKENS = 7


def _shape(pattern: str) -> Callable[[str], object]:
    return re.compile(pattern, re.IGNORECASE | re.VERBOSE).fullmatch


class _Kind(Matcher):
    """`opening` is how the first token of a match looks, for a kind that may go on over several."""

    def __init__(self, fits: Callable[[str], object], opening: str | None = None) -> None:
        self._fits, self._opens = fits, _shape(opening) if opening else None

    def test_all(self, words: list[str]) -> list[bool | None]:
        fits, opens = self._fits, self._opens
        return [None if opens and opens(word) else bool(fits(word)) for word in words]

    def end(self, tokens: Tokens, start: int, limit: int) -> int:
        spans = tokens.spans
        for end in range(min(start + _MOST_TOKENS, limit), start, -1):
            if self._fits(" ".join(tokens.text[spans[start][0] : spans[end - 1][1]].split())):
                return end
        return start


def _date() -> Matcher:
    """A day that exists, with day and month in either order: a label need not say which."""
    fits, readers = _shape(_DATE), [date_reader(format) for format in _DATE_FORMATS]
    year_first = [date_reader()]

    def is_date(text: str) -> object:
        return fits(text) and any(isinstance(read(text), date) for read in (year_first if text.isdigit() else readers))

    return _Kind(is_date, rf"\d{{1,4}}(?:st|nd|rd|th|\.)? | {_MONTH}[a-z]*\.?")


TOKEN_KINDS: dict[str, Callable[[], Matcher]] = {
    "email": lambda: _Kind(_shape(rf"[\w!\#$%&'*+/=?^`{{|}}~-]++(?:\.[\w!\#$%&'*+/=?^`{{|}}~-]++)*+@{_HOST}")),
    "url": lambda: _Kind(_shape(rf"(?:https?|ftps?|sftp|wss?)://[\w\[]\S* | www\.{_HOST}(?:[:/?\#]\S*)?")),
    "phone": lambda: _Kind(_shape(_PHONE), r"[+(\d][\d().-]*"),
    "number": lambda: _Kind(_shape(r"[-+]?(?:(?:\d{1,3}(?:,\d{3})++|\d++)(?:\.\d++)?|\.\d++)(?:e[-+]?\d{1,3})?")),
    "word": lambda: _Kind(_shape(rf"{_LETTERS}(?:['’-]{_LETTERS})*+")),
    "date": _date,
    "us_zip": lambda: _Kind(_shape("[0-9]{5}(?:-[0-9]{4})?")),
    "uk_postcode": lambda: _Kind(_shape(rf"{_OUTWARD}\ ?[0-9][ABD-HJLNP-UW-Z]{{2}}"), _OUTWARD),
    "ipv4": lambda: _Kind(_shape(rf"{_OCTET}(?:\.{_OCTET}){{3}}")),
    "uuid": lambda: _Kind(_shape("[0-9A-F]{8}(?:-[0-9A-F]{4}){3}-[0-9A-F]{12}")),
    "codice_fiscale": lambda: _Kind(
        _shape(f"[A-Z]{{6}}{_OMOCODE}{{2}}[ABCDEHLMPRST]{_OMOCODE}{{2}}[A-Z]{_OMOCODE}{{3}}[A-Z]")
    ),
}
"""Each makes its matcher, so that a rule set compiles only the regexes that it uses."""
