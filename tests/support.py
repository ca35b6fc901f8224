"""Lets tests start from YAML and files, as a user does."""

import json
import os
import subprocess
import sys
from decimal import Decimal
from pathlib import Path
from textwrap import dedent

import pytest

import streamsift

ROOT = Path(__file__).parent.parent


class Project:
    """A user's folder. The `project` fixture gives an empty one."""

    def __init__(self, folder):
        self.folder = Path(folder)

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode())
        return path

    def rules(self, text, files=None):
        """Saves a rule set, named `t` unless it says otherwise, and the files beside it."""
        for name, content in (files or {}).items():
            self.write(name, content)
        text = dedent(text).strip("\n") + "\n"
        named = text.startswith("name:") or "\nname:" in text
        return self.write("rules.yaml", text if named else text + "name: t\n")

    def load(self, text, files=None):
        return streamsift.load(self.rules(text, files))

    def judge(self, text, records, files=None):
        return self.load(text, files).judge_many(records)

    def refusal(self, text, files=None):
        """The message with which the rule set is refused, starting `rules.yaml:LINE:`."""
        with pytest.raises(streamsift.ConfigError) as refused:
            self.load(text, files)
        return str(refused.value).replace(f"{self.folder}{os.sep}", "")

    def cli(self, *arguments, stdin=None, env=None):
        command = [sys.executable, "-m", "streamsift", *map(str, arguments)]
        done = subprocess.run(
            command, cwd=self.folder, input=stdin, env=os.environ | (env or {}), capture_output=True, text=True
        )
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def outputs(self, folder="out"):
        """What `run` wrote: the records of each topic that has any."""
        files = {path.stem: path.read_bytes().splitlines() for path in (self.folder / folder).glob("*.jsonl")}
        return {topic: [json.loads(line, parse_float=Decimal) for line in got] for topic, got in files.items() if got}


def codes(verdict):
    return [error["code"] for error in verdict.errors]
