"""Faust's own Kafka driver needs aiokafka 0.14, so a user who has both Faust agents and streamsift has that version."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import closing

import pytest

from deploy.local_kafka import Tether
from tests.broker import unique, wait_for
from tests.support import ROOT

STEPS = "steps: [{require: [id]}, {filter: {field: id, apply: [upper]}}, {duplicates: {keys: [id], within: 1h}}]"
VALUES = ['{"id": "a"}', '{"id": "A"}', "{}", "{broken"]


@pytest.fixture(scope="module")
def older(tmp_path_factory):
    """The environment of a process that imports aiokafka 0.14."""
    folder = tmp_path_factory.mktemp("aiokafka")
    pip = (
        ["uv", "pip", "install", "-p", sys.executable]
        if shutil.which("uv")
        else [sys.executable, "-m", "pip", "install"]
    )
    subprocess.run([*pip, "--quiet", "--target", folder, "aiokafka==0.14.*"], check=True)
    return {"PYTHONPATH": str(folder)}


def outcome(broker, name):
    valid, invalid, dead = ([m.value() for m in broker.read(f"{name}.{end}")] for end in ("valid", "invalid", "dead"))
    return list(map(json.loads, valid)), [json.loads(value)["_errors"][0]["code"] for value in invalid], dead


def test_the_commands(project, broker, workers, older):
    rules = project.rules(f"name: {(name := unique())}\n{STEPS}")
    sent = project.cli("send", rules, "-", "--broker", broker.address, stdin="\n".join(VALUES), env=older)
    assert sent.returncode == 0, sent.stderr
    worker = workers.start(rules, "--drain", env=older)
    assert worker.wait() == 0
    assert outcome(broker, name) == ([{"id": "A"}], ["duplicate", "missing"], [b"{broken"])
    assert broker.start_offsets(f"{name}.shuffle")[0] > 0


def test_the_example_agent(project, broker, older):
    rules = project.rules(f"name: {(name := unique())}\n{STEPS}")
    for end in "raw", "valid", "invalid", "dead":
        broker.create(f"{name}.{end}")
    broker.produce(f"{name}.raw", VALUES)
    settings = {
        "RULES": str(rules),
        "BROKER_URL": f"kafka://{broker.address}",
        "APP_DATADIR": str(project.folder / "data"),
    }
    log = project.folder / "agent.log"
    with closing(Tether()) as tether:
        command = [sys.executable, str(ROOT / "docs/examples/faust_agent.py"), "worker"]
        agent = tether.spawn(command, log, os.environ | older | settings)
        wait_for(lambda: agent.poll() is not None or sum(map(len, outcome(broker, name))) >= 4, "the agent", every=0.5)
    assert outcome(broker, name) == ([{"id": "A"}], ["duplicate", "missing"], [b"{broken"]), log.read_text()
