"""A Bloom filter of texts that reads one word of memory for each."""

from array import array
from collections.abc import Iterable
from random import Random

_PATTERN_BITS = 11
_BITS_SET = 5


class Bloom:
    """Its size is fixed, so as it fills it only rules out less. It goes by `hash`, and is good for one process."""

    def __init__(self, size_bytes: int) -> None:
        self._words = array("Q", [0]) * (size_bytes // 8 + 1)
        draw = Random(0).sample
        self._patterns = [sum(1 << bit for bit in draw(range(64), _BITS_SET)) for _ in range(2**_PATTERN_BITS)]

    def add(self, texts: Iterable[str]) -> None:
        words, size, patterns, shift = self._words, len(self._words), self._patterns, 64 - _PATTERN_BITS
        for code in map(hash, texts):
            words[code % size] |= patterns[code >> shift]

    def possible(self, texts: Iterable[str]) -> list[str]:
        """Those that were added, and a few others."""
        words, size, patterns, shift = self._words, len(self._words), self._patterns, 64 - _PATTERN_BITS
        return [
            text for text in texts if words[(code := hash(text)) % size] & (bits := patterns[code >> shift]) == bits
        ]
