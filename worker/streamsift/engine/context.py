"""The surroundings for judging outside Kafka: one window, which forgets nothing unless it is told to."""

import time
from pathlib import Path

from streamsift.batch import Context
from streamsift.engine.ruleset import RuleSet

DEFAULT_MEMORY = 1024**3


def open_context(rules: RuleSet, memory: int = DEFAULT_MEMORY, scratch: Path | None = None) -> Context:
    context = Context(None, time.time_ns() // 1000)
    if rules.window_specs:
        from streamsift.window import Memory, Windows

        context.windows = Windows(rules.window_specs, Memory(memory, scratch))
    return context


def close_context(context: Context) -> None:
    if context.windows is not None:
        context.windows.close()
