import json
import subprocess
import sys
from datetime import UTC, datetime
from decimal import Decimal

from tests.support import ROOT, codes


def test_the_callers_record_is_left_alone_and_keeps_its_types(project):
    record = {"price": 1.15, "fee": Decimal("0.10"), "at": datetime(2026, 1, 2, tzinfo=UTC), "buyer": {"id": 1}}
    verdict = project.load("steps:\n  - set: {field: buyer.total, to: price * 3 + fee}").judge(record)
    assert verdict.record == record | {"buyer": {"id": 1, "total": 3.55}}
    assert record["buyer"] == {"id": 1}


def test_a_verdict_is_plain_json(project):
    verdict = project.load("steps:\n  - require: [a]").judge('{"b": 0.5}')
    assert (verdict.valid, verdict.routes) == (False, ["t.invalid"])
    assert json.loads(json.dumps(verdict.record)) == {"b": 0.5, "_errors": verdict.errors, "_original": {"b": 0.5}}


def test_what_is_no_record_is_a_dead_letter(project):
    verdicts = project.judge("steps: []", [b"{", [1], {"a": float("nan")}, {"a": object()}, {}])
    assert list(map(codes, verdicts)) == [["undecodable"], ["not_an_object"], ["undecodable"], ["undecodable"], []]
    assert verdicts[0].routes == ["t.dead"]


def test_duplicates_are_remembered_between_calls_until_forgotten(project):
    record = {"id": 1, "at": "2026-01-01T00:00:00Z"}
    with project.load("input: {time: at}\nsteps:\n  - duplicates: {keys: [id], within: 1h}") as rules:
        assert [rules.judge(record).valid for _ in range(2)] == [True, False]
        rules.forget(datetime(2026, 2, 1, tzinfo=UTC))
        late = rules.judge(record)
    assert (late.valid, [warning["code"] for warning in late.warnings]) == (True, ["window_incomplete"])


def test_judging_loads_no_kafka_client():
    program = (
        "import sys, streamsift; streamsift.load('rules/claims.yaml').judge({});"
        "print([name for name in ('faust', 'mode', 'aiokafka') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True).strip() == "[]"
