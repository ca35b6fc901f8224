"""Labels each character of a text, so that the result is as long as the input."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias
from unicodedata import category

from streamsift.model import Bad
from streamsift.text.columns import translate_all
from streamsift.text.memo import Memo
from streamsift.text.words import canonical, caseless, is_letter, is_mark, is_word_character

Spans: TypeAlias = list[tuple[int, int]]

CHARACTER_KINDS: dict[str, Callable[[str], bool]] = {
    "digits": str.isdigit,
    "letters": is_letter,
    "upper": str.isupper,
    "lower": str.islower,
    "spaces": str.isspace,
    "punctuation": lambda character: category(character)[0] in "PS",
}


class CharacterRule(NamedTuple):
    """Judges each character by itself."""

    label: str
    test: Callable[[str], bool]
    exclusive: bool = False


class SpanRule(NamedTuple):
    """Finds stretches of the text as it came, and labels those of their characters that no earlier rule has."""

    label: str
    find: Callable[[str], Spans | Bad]
    exclusive: bool = False


class CharacterLabeller:
    """All the character rules are one translation. Span rules paint over it, the last first, so that the first wins."""

    def __init__(self, rules: Sequence[CharacterRule | SpanRule]) -> None:
        self._table = Memo(partial(_label, rules, None))
        self._layers = [
            (rule, Memo(partial(_label, rules[:order], rule.label)))
            for order, rule in reversed(list(enumerate(rules)))
            if isinstance(rule, SpanRule)
        ]

    def label_all(self, texts: list[str]) -> list[str] | list[str | Bad]:
        results = translate_all(texts, self._table)
        return list(map(self._paint, texts, results)) if self._layers else results

    def _paint(self, text: str, labels: str) -> str | Bad:
        for rule, table in self._layers:
            spans = rule.find(text)
            if isinstance(spans, Bad):
                return spans
            pieces, done = [], 0
            for start, end in _gaps(spans, len(text)) if rule.exclusive else spans:
                pieces += labels[done:start], text[start:end].translate(table)
                done = end
            labels = "".join(pieces) + labels[done:]
        return labels


def _label(rules: Sequence[CharacterRule | SpanRule], otherwise: str | None, code: int) -> int:
    for rule in rules:
        if isinstance(rule, CharacterRule) and rule.test(chr(code)) != rule.exclusive:
            return ord(rule.label)
    return ord(otherwise) if otherwise else code


def _gaps(spans: Spans, length: int) -> Spans:
    edges = [0, *(edge for span in spans for edge in span), length]
    return list(zip(edges[::2], edges[1::2], strict=True))


class CharacterDictionary:
    """Finds entries in one pass over a text, with an Aho-Corasick automaton."""

    def __init__(self, entries: Iterable[str], case_sensitive: bool, whole_words: bool) -> None:
        import ahocorasick

        self._fold, self._whole_words = canonical if case_sensitive else caseless, whole_words
        self._automaton = ahocorasick.Automaton(ahocorasick.STORE_LENGTH)
        for entry in entries:
            self._automaton.add_word(self._fold(entry))
        self._automaton.make_automaton()

    def spans(self, text: str) -> Spans:
        """The leftmost entry, and of those the longest; then the same in what follows it."""
        if not len(self._automaton):
            return []
        ends: dict[int, int] = {}
        for start, end in self._occurrences(text):
            if not (self._whole_words and (_inside_word(text, start) or _inside_word(text, end))):
                ends[start] = end
        spans, done = [], 0
        for start in sorted(ends):
            if start >= done:
                done = ends[start]
                spans.append((start, done))
        return spans

    def _occurrences(self, text: str) -> Spans:
        """In the order of their ends. Folding may lengthen a character, and a match must not take only part of one."""
        if text.isascii():
            return [(last + 1 - length, last + 1) for last, length in self._automaton.iter(self._fold(text))]
        folded = list(map(self._fold, text))
        positions, offset = {}, 0
        for position, piece in enumerate(folded):
            if not is_mark(text[position]):
                positions[offset] = position
            offset += len(piece)
        positions[offset] = len(text)
        return [
            (positions[last + 1 - length], positions[last + 1])
            for last, length in self._automaton.iter("".join(folded))
            if last + 1 - length in positions and last + 1 in positions
        ]


def _inside_word(text: str, position: int) -> bool:
    return 0 < position < len(text) and is_word_character(text[position - 1]) and is_word_character(text[position])
