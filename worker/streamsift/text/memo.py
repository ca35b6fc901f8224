"""A bounded memo whose hits run no Python code."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar
from weakref import proxy

K = TypeVar("K")
V = TypeVar("V")

_LIMIT = 50_000
_LONGEST_KEY = 100


class Memo(dict[K, V]):
    """`memo[key]` is `compute(key)`, remembered. A hit is one dict lookup, which also suits `str.translate`.

    It starts afresh when full, which costs less than tracking use: the common keys are back within a batch. Long
    texts are not kept, so that the limit bounds its bytes too.
    """

    def __init__(self, compute: Callable[[K], V], limit: int = _LIMIT) -> None:
        super().__init__()
        self._compute, self._limit = compute, limit

    def __missing__(self, key: K) -> V:
        value = self._compute(key)
        if not isinstance(key, str) or len(key) <= _LONGEST_KEY:
            if len(self) >= self._limit:
                self.clear()
            self[key] = value
        return value


def own_memo(owner: object, method: Callable[..., V], *first: object, limit: int = _LIMIT) -> Memo[Any, V]:
    """A memo of `method(owner, *first, key)` for the owner to keep. A bound method would make that a cycle."""
    return Memo(partial(method, proxy(owner), *first), limit)
