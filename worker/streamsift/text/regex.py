"""Users' regexes: PCRE2, held to a budget of steps, so that the same value always gets the same answer in good time.

PCRE2's match limit is not enough by itself. It starts afresh at each position of a search, and one step (a back
reference, a possessive run) can read the whole value. So a search is written as anchored matches that share one
budget, and a longer value gets fewer steps.
"""

import re
from contextlib import suppress
from typing import Any

# The public wrapper builds several Python objects for each call, which costs five times the match itself.
from pcre2 import _cy as pcre

from streamsift.model import Bad

_MOST_STEPS = 1 << 19
_MOST_CHARACTER_READS = 1 << 30
_SHORT = _MOST_CHARACTER_READS // _MOST_STEPS
_HEAP_KIB = 32 * 1024
_JIT_STACK_FULL = -46
_CONTEXT = pcre.create_match_context()
_OUT_OF_STEPS = Bad("step_error", "the regex ran out of steps on this value; look for a repeat inside a repeat")

# The end of each frame closes an open \Q or a (?x) comment, and is otherwise nothing.
_WHOLE = "\\A(?:{}\\E(?x)\n)\\z"
_NEXT = "(*NOTEMPTY)\\G(?s:.*?)\\K(?:{}\\E(?x)\n)"

_SYNTAX = re.compile(
    r"""\\Q.*?(?:\\E|\Z)
      | \\x\{(?P<braced>[0-9A-Fa-f]+)\} | \\U(?P<long>[0-9A-Fa-f]{8})
      | (?P<lacking> \(\?[R0]\) | \\g[<']0[>'] | \(\*[A-Z_:][^)]*\) | \(\?C[^)]*\) )
      | \\. | \[:\w+:\] | (?P<open>\[\^?\]?) | (?P<close>\])""",
    re.VERBOSE | re.DOTALL,
)


class Regex:
    """A Perl-style regex that knows Unicode. A pattern that cannot be used raises ValueError."""

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        source = _prepare(pattern)
        try:
            pcre.compile(source)
            self._whole, self._next = _Program(_WHOLE.format(source)), _Program(_NEXT.format(source))
            self._short = self._whole.code(_MOST_STEPS)
        except pcre.LibraryError as error:
            raise ValueError(f"the regex '{pattern}' cannot be used: {error}") from None

    def fullmatch(self, text: str) -> bool | Bad:
        size = len(text)
        if size < _SHORT:
            try:
                return pcre.match(self._short, text, size, 0, _CONTEXT)[0] is not None
            except pcre.LibraryError:
                pass
        found = self._whole.match(text, 0, _budget(size))
        return found if isinstance(found, Bad) else found is not None

    def fullmatch_all(self, texts: list[str]) -> list[bool | Bad]:
        match, code = pcre.match, self._short
        if max(map(len, texts), default=0) < _SHORT:
            with suppress(pcre.LibraryError):
                return [match(code, text, len(text), 0, _CONTEXT)[0] is not None for text in texts]
        return list(map(self.fullmatch, texts))

    def spans(self, text: str) -> list[tuple[int, int]] | Bad:
        """Finds the matches that are not empty, from the left and without overlap.

        PCRE2 does not tell how many steps a match took. So each is first given an even share of the budget, and one
        that needs more is run again with twice as many, paid for from a reserve.
        """
        size = len(text)
        share = steps = max(_budget(size) >> size.bit_length(), 1)
        reserve = 4 * _budget(size)
        spans: list[tuple[int, int]] = []
        position = 0
        while position < size and (found := self._next.match(text, position, steps)) is not None:
            if isinstance(found, Bad):
                steps *= 2
                reserve -= steps
                if reserve < 0:
                    return _OUT_OF_STEPS
            else:
                spans.append(pcre.match_substring_span_bynumber(found, text, 0))
                position, steps = spans[-1][1], share
        return spans


class _Program:
    """One pattern, compiled for each limit that is asked for: the binding takes a limit only inside the pattern."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._codes: dict[tuple[int, bool], Any] = {}

    def code(self, steps: int, jit: bool = True) -> Any:
        code = self._codes.get((steps, jit))
        if code is None:
            code = pcre.compile(f"(*LIMIT_MATCH={steps})(*LIMIT_HEAP={_HEAP_KIB}){self._source}")
            if jit:
                pcre.jit_compile(code)
            self._codes[steps, jit] = code
        return code

    def match(self, text: str, position: int, steps: int, jit: bool = True) -> Any:
        """Gives the match, None or `_OUT_OF_STEPS`. What is too deep for the JIT's small stack is interpreted."""
        try:
            return pcre.match(self.code(steps, jit), text, len(text), position, _CONTEXT)[0]
        except pcre.LibraryError as error:
            return self.match(text, position, steps, jit=False) if error.code == _JIT_STACK_FULL else _OUT_OF_STEPS


def _budget(size: int) -> int:
    """The steps for a value of this length: a power of two, so that few limits are ever compiled."""
    return min(_MOST_STEPS, _MOST_CHARACTER_READS >> size.bit_length())


def _prepare(pattern: str) -> str:
    """Refuses what would escape the frame or the budget, and respells code points that the binding would misread."""
    in_class = False

    def respell(part: re.Match[str]) -> str:
        nonlocal in_class
        if part["open"] or part["close"]:
            in_class = not part["close"]
        elif part["lacking"] and not in_class:
            raise ValueError(f"the regex '{pattern}' cannot be used: {part[0]} is not supported")
        elif digits := part["braced"] or part["long"]:
            return f"\\N{{U+{digits}}}"
        return part[0]

    return _SYNTAX.sub(respell, pattern)
