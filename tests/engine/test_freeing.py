"""A worker seldom runs the cyclic collector, so a version that it drops must be freed by reference counts alone."""

import gc
import json
from contextlib import contextmanager

import pytest

import streamsift
from streamsift.engine.reload import Reloader
from streamsift.tables.table import Table
from tests.support import ROOT

EVERY_USE_OF_A_TABLE = r"""
    tables: {a: a.csv}
    steps:
      - filter: {field: code, apply: [{expand: a}], into: long}
      - label: {field: code, into: words, mode: token, rules: [{dictionary: a, label: W}]}
      - label: {field: code, into: letters, mode: character, rules: [{dictionary: a, label: W}]}
      - classify: {field: code, classes: [a], patterns: ["T:kind"]}
      - table_range: {table: a, keys: {code: value}, value: n, start: first, end: last, as: number}
      - hash_match:
          {table: a, keys: {code: value}, into: found, where: gap < 2, compare: {gap: {field: standard, by: edit}}}
"""


def table(last):
    return f"value,standard,class,first,last\nST,STREET,T,1,{last}\n"


@contextmanager
def no_cycles():
    """Fails if any of the package's objects are left for the collector."""
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        yield
        gc.collect()
        kinds = {type(each) for each in gc.garbage}
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
    assert {kind for kind in kinds if str(kind.__module__).startswith("streamsift")} == set()


def tables_alive():
    return sum(type(each) is Table for each in gc.get_objects())


@pytest.mark.parametrize("sample", sorted(ROOT.glob("rules/samples/*.jsonl")), ids=lambda path: path.stem)
def test_a_shipped_rule_set_is_freed_when_dropped(sample):
    records = [json.loads(line) for line in sample.read_text("utf-8").splitlines()[:3]]
    with no_cycles():
        assert streamsift.load(ROOT / "rules" / f"{sample.stem}.yaml").judge_many(records)


def test_each_step_that_holds_a_table_is_freed_when_dropped(project):
    with no_cycles():
        (verdict,) = project.judge(EVERY_USE_OF_A_TABLE, [{"code": "ST", "n": 1}], {"a.csv": table(2)})
        assert verdict.errors == []


@pytest.mark.parametrize(
    ("addition", "last"),
    [
        ("", 3),
        ("", "no number"),
        ("      - duplicates: {keys: [code], within: a while}\n", 3),
        ("      - duplicates: {keys: [code], within: 1h}\n", 3),
        ("      - check: 1 +\n", 3),
    ],
)
def test_only_the_serving_tables_outlast_a_reload(project, addition, last):
    path = project.rules(EVERY_USE_OF_A_TABLE, {"a.csv": table(2)})
    with no_cycles():
        others = tables_alive()
        reloader = Reloader(path)
        project.rules(EVERY_USE_OF_A_TABLE + addition, {"a.csv": table(last)})
        assert [reloader.poll(now) is None for now in (0, 1, 60)] == [True, False, True]
        assert tables_alive() == others + 1
