import shlex
from pathlib import Path
from typing import Annotated

import typer

from streamsift.cli import common
from streamsift.tools.init import write_starter


def init(folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write it.")] = Path()) -> None:
    """Write a small working rule set, with a table, a sample and tests."""
    for path in write_starter(folder):
        common.say(f"wrote {path}")
    rules, sample = (shlex.quote(str(folder / name)) for name in ("rules.yaml", "sample.jsonl"))
    common.say(f"\nTry:\n  streamsift run {rules} {sample}\n  streamsift test {rules}")
