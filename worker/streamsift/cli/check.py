import re
from pathlib import Path
from typing import Annotated

import typer

from streamsift.cli import common
from streamsift.engine.load import load_outline
from streamsift.model import ConfigError
from streamsift.tools.check import find_doubts
from streamsift.tools.schema import rule_set_schema

_SHOWN_OF_A_KIND = 10


def check(
    rules: Annotated[Path | None, typer.Argument(metavar="RULES", help="The rule set's YAML file.")] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 if anything is likely a mistake.")] = False,
    schema: Annotated[bool, typer.Option("--schema", help="Print the JSON Schema of rule sets, for editors.")] = False,
    table: common.TableOption = None,
    json: common.JsonOption = False,
) -> None:
    """Load a rule set with its tables, and report mistakes and likely ones."""
    if schema:
        common.print_json(rule_set_schema())
        return
    if rules is None:
        raise ConfigError("check takes a rule set, or --schema")
    loaded = load_outline(rules, common.stand_ins(table))
    doubts = find_doubts(loaded)
    tables = [(name, len(each.rows), each.version, each.source) for name, each in loaded.shelf.loaded.items()]
    if json:
        common.print_json(
            {
                "name": loaded.name,
                "version": loaded.version,
                "routes": loaded.routes,
                "tables": {name: {"rows": rows, "version": version} for name, rows, version, _ in tables},
                "warnings": [{"file": str(each.file), "line": each.line, "message": each.message} for each in doubts],
            }
        )
    else:
        _print_doubts(doubts)
        found = f"with {len(doubts):,} warning{'s' * (len(doubts) > 1)}" if doubts else "and nothing looks wrong"
        common.say(f"{rules} loads, {found}.")
        common.print_table(("Table", "Rows", "Version", "Source"), tables)
    if strict and doubts:
        raise typer.Exit(1)


def _print_doubts(doubts: list[ConfigError]) -> None:
    kinds: dict[str, list[ConfigError]] = {}
    for doubt in doubts:
        kinds.setdefault(re.sub(r"line \d+", "", doubt.message), []).append(doubt)
    for alike in kinds.values():
        for doubt in alike[:_SHOWN_OF_A_KIND]:
            common.say(f"warning: {doubt}", "yellow")
        if len(alike) > _SHOWN_OF_A_KIND:
            common.say(f"         and {len(alike) - _SHOWN_OF_A_KIND:,} more like those, which --json lists")
