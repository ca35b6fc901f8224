"""Likely mistakes in a step's own options, for `check` to report."""

from collections.abc import Callable, Iterable, Iterator

from streamsift.model import ConfigError
from streamsift.steps.base import Build


def add_doubts(build: Build, find: Callable[[], Iterable[tuple[str, str]]]) -> None:
    """`find` gives the text of an option and a message. Each is placed at its line, as a refusal would be."""

    def placed() -> Iterator[ConfigError]:
        for text, message in find():
            try:
                build.refuse(message, at=text)
            except ConfigError as doubt:
                yield doubt

    build.doubt(placed)
