import sys

import pytest

from tests.support import Project, codes

RULES = 'steps: [python: {call: "mine:f", fields: [x], into: y}]'


def test_the_function_gets_plain_copies_and_may_return_python_values(project):
    source = """
        import datetime
        def f(x):
            x.append(x[0] * 0.5)
            return (x, datetime.date(2021, 4, 5))
    """
    [verdict] = project.judge(RULES, [{"x": [1.5]}], {"mine.py": source})
    assert verdict.record == {"x": [1.5], "y": [[1.5, 0.75], "2021-04-05"]}


@pytest.mark.parametrize(
    ("body", "says"),
    [
        ("1 / 0", "raised ZeroDivisionError: division by zero"),
        ("__import__('sys').exit(3)", "raised SystemExit: 3"),
        ("float('nan')", "NaN"),
        ("{1}", "type set"),
    ],
)
def test_trouble_fails_only_its_record(project, body, says):
    bad, good = project.judge(RULES, [{"x": 1}, {"x": 0}], {"mine.py": f"def f(x): return x and {body}"})
    assert (codes(bad), good.record["y"]) == (["step_error"], 0)
    assert says in bad.errors[0]["message"]


def test_modules_beside_two_rule_sets_do_not_collide(tmp_path):
    source = """
        from __future__ import annotations
        import dataclasses, helpers
        from lib import more

        @dataclasses.dataclass
        class Note:
            text: str

        def f(x):
            import lib.more
            return Note(helpers.NAME + more.NAME + lib.more.NAME).text
    """
    loaded = [
        Project(tmp_path / name).load(
            RULES, {"mine.py": source, "helpers.py": f"NAME = '{name}'", "lib/more.py": "from helpers import NAME"}
        )
        for name in "ab"
    ]
    assert [rules.judge({}).record["y"] for rules in loaded] == ["aaa", "bbb"]
    assert not {"mine", "helpers", "lib"} & sys.modules.keys()


def test_a_reload_sees_an_edit_to_an_imported_file_and_the_old_version_does_not(project):
    old = project.load(RULES, {"mine.py": "from rate import N\ndef f(x): return N", "rate.py": "N = 1"})
    new = project.load(RULES, {"rate.py": "N = 2"})
    assert [rules.judge({}).record["y"] for rules in (old, new)] == [1, 2]


def test_an_installed_function(project):
    [verdict] = project.judge('steps: [python: {call: "math:hypot", fields: [a, b], into: y}]', [{"a": 3, "b": 4}])
    assert verdict.record["y"] == 5


@pytest.mark.parametrize(
    ("call", "source", "says"),
    [
        ("mine.f", "", "module:function"),
        ("absent:f", "", "No module named 'absent'"),
        ("mine:f", "def f(:", "SyntaxError"),
        ("mine:f", "\n\nx = 1\nraise OSError('no')", "mine.py:2"),
        ("mine:prize", "def price(x): ...", "did you mean 'price'"),
        ("mine:f", "def f(x, y): ...", "missing a required argument: 'y'"),
        ("mine:f", "async def f(x): ...", "not a plain function"),
    ],
)
def test_refusals(project, call, source, says):
    assert says in project.refusal(RULES.replace("mine:f", call), {"mine.py": source})
