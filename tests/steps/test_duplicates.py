import random
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein

import streamsift
from streamsift.engine.context import open_context
from streamsift.engine.load import load
from streamsift.model import Dead
from streamsift.window import pages
from tests.benchmarks.judges import Fetched
from tests.support import codes

START = 1_700_000_000


def step(options):
    return f"input: {{time: at}}\nsteps:\n  - duplicates: {{within: 10s, {options}}}"


def at(seconds, **fields):
    return {"at": START + seconds, **fields}


def every_pair(records, keys, within, fuzzy, allow, remember_all, include_invalid, limit):
    """Each record's partners, errors and warnings, by comparing it with all that was remembered."""
    remembered = []
    for record in records:
        errors, warnings, partners = ["check_failed"] * record["early"], [], []
        if include_invalid or not errors:
            near = [other for other in remembered if abs(other["at"] - record["at"]) <= within]
            found = [[other for other in near if all(record[f] and record[f] == other[f] for f in key)] for key in keys]
            warnings = ["too_many_candidates"] * any(len(each) > limit for each in found)
            partners = [
                other["id"]
                for other in near
                if any(other in each[-limit:] for each in found)
                and (not fuzzy or Levenshtein.distance(record["name"], other["name"]) <= 1)
            ]
            errors += ["duplicate"] * (len(partners) > allow)
        errors += ["check_failed"] * record["late"]
        if (include_invalid or "check_failed" not in errors) and (remember_all or "duplicate" not in errors):
            remembered.append(record)
        yield partners, errors, warnings


@pytest.mark.parametrize("memory", [2**30, 5000], ids=["in memory", "spilled"])
def test_equals_comparing_every_pair(project, monkeypatch, memory):
    monkeypatch.setattr(pages, "PAGE_SIZE", 4)

    @settings(max_examples=60 if memory > 5000 else 10)
    @given(st.integers())
    def check(seed):
        rng = random.Random(seed)
        keys = rng.choice([[["a"]], [["b", "a"]], [["a"], ["b"]], [["a", "b"], ["name"]]])
        within, allow, limit = rng.choice([0, 5, 100]), rng.choice([0, 0, 2]), rng.choice([3, 12, 1000])
        fuzzy, lists, include_invalid, remember_all = (rng.random() < 0.5 for _ in range(4))
        options = [f"keys: {keys}, within: {within}s, max_candidates: {limit}, include_invalid: {include_invalid}"]
        options += [f"allow: {allow}" if allow else f"remember: {'all' if remember_all else 'first'}"]
        options += ["compare: {gap: {field: name, by: edit}}, where: gap <= 1"] * fuzzy
        options += ["keep: [id], into: earlier"] * lists
        path = project.rules(f"""
            input: {{time: at}}
            steps:
              - check: not early
              - duplicates: {{{", ".join(options)}}}
              - check: not late
              - set: {{field: name, to: id}}
        """)
        records = [
            at(rng.randrange(30), id=n, a=rng.choice(["x", "x", "y", "", f"{n}"]), b=rng.choice(["x", "z", None]))
            | {"name": f"{rng.randrange(60):b}", "early": rng.random() < 0.1, "late": rng.random() < 0.2}
            for n in range(120)
        ]
        with streamsift.load(path, memory=memory, scratch=project.folder) as rules:
            verdicts = [verdict for n in range(0, 120, 40) for verdict in rules.judge_many(records[n : n + 40])]
        expected = every_pair(records, keys, within, fuzzy, allow, remember_all or allow, include_invalid, limit)
        for verdict, (partners, errors, warnings) in zip(verdicts, expected, strict=True):
            assert (codes(verdict), [warning["code"] for warning in verdict.warnings]) == (errors, warnings)
            assert not lists or [partner["record"]["id"] for partner in verdict.record["earlier"]] == partners

    check()


def test_a_partner_is_reported_as_it_was_at_the_step(project):
    rules = """
        steps:
          - duplicates:
              keys: [k]
              within: 1s
              compare: {gap: {field: who.name, by: edit}}
              where: other.who.name != who.name
              keep: [who, items.sku, big]
              into: earlier
          - filter: {field: who.name, apply: [upper]}
    """
    first = {"k": 1, "who": {"name": "ann"}, "items": [{"sku": "a"}, {"sku": "b"}], "big": 10**30}
    _, second = project.judge(rules, [first, {"k": 1, "who": {"name": "anne"}}])
    assert second.record["earlier"] == [
        {
            "record": {"who": {"name": "ann"}, "items": {"sku": ["a", "b"]}, "big": 10**30},
            "distances": {"gap": 1},
            "origin": {"file": "<python>", "line": 1},
        }
    ]


def test_another_steps_duplicate_is_not_compared_but_counts_towards_a_limit(project):
    rules = """
        steps:
          - duplicates: {keys: [card, amount], within: 1m}
          - duplicates: {name: velocity, keys: [card], within: 1m, allow: 2}
    """
    verdicts = project.judge(rules, [{"card": "c", "amount": amount} for amount in (5, 5, 5, 5, 6, 6)])
    assert [[error["step"] for error in verdict.errors] for verdict in verdicts] == [
        [],
        *[["duplicates:card"]] * 3,
        ["velocity"],
        ["duplicates:card"],
    ]


def test_unnamed_steps_on_the_same_field_have_windows_of_their_own(project):
    rules = "steps: [{duplicates: {keys: [a, b], within: 1s}}, {duplicates: {keys: [a], within: 1s, allow: 1}}]"
    assert list(map(codes, project.judge(rules, [{"a": 1, "b": b} for b in range(3)]))) == [[], [], ["duplicate"]]


def test_records_that_the_condition_leaves_out_are_not_remembered(project):
    verdicts = project.judge(
        step("keys: k, when: live"), [at(0, k=1, live=live) for live in (False, True, False, True)]
    )
    assert list(map(codes, verdicts)) == [[], [], [], ["duplicate"]]


def test_bad_times_and_keys_fail_and_disturb_no_other_record(project):
    records = [at(0, k=[1]), {"k": 1}, at(100, k=1), at(0, k=1), at(10**9, k=1), at(105, k=1)]
    expected = [["unparsable"], ["bad_time"], [], [], ["bad_time"], ["duplicate"]]
    assert list(map(codes, project.judge(step("keys: k"), records))) == expected


@pytest.mark.parametrize("include_invalid", [False, True])
def test_a_record_that_cannot_be_sent_is_not_remembered(project, include_invalid):
    rules = load(project.rules(f"steps: [{{duplicates: {{keys: k, within: 1s, include_invalid: {include_invalid}}}}}]"))

    def vet(outputs, errors, warnings):
        return {0: Dead("unwritable", "is too large")} if any(0 in each.rows for each in outputs.values()) else {}

    with open_context(rules) as context:
        judged = rules.judge_batch(Fetched([b'{"k":1}'] * 3), context, vet)
    assert (list(judged.dead), list(judged.errors)) == ([0], [2])


def test_a_large_allowance_raises_the_limit_on_candidates(project):
    verdicts = project.judge(step("keys: k, allow: 1200"), [at(0, k=1)] * 1202)
    assert [n for n, verdict in enumerate(verdicts) if verdict.errors or verdict.warnings] == [1201]


def test_only_a_record_whose_window_reaches_what_was_forgotten_is_warned(project):
    rules = project.load(step("keys: k, grace: 5s"))
    rules.judge_many([at(0, k="old"), at(85, k="kept")])
    rules.forget(datetime.fromtimestamp(START + 100, UTC))
    verdicts = rules.judge_many([at(10, k="old"), at(11, k="new"), at(0, k=""), at(80, k="kept")])
    assert [[warning["code"] for warning in each.warnings] for each in verdicts] == [["window_incomplete"], [], [], []]
    assert list(map(codes, verdicts)) == [[], [], [], ["duplicate"]]


def test_rearranging_a_key_leaves_the_stored_window_usable(project):
    (before,) = load(project.rules(step("name: d, keys: [a, b]"))).window_specs
    assert load(project.rules(step("name: d, keys: [b, a]"))).window_specs == [before]


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ("keys: []", "keys"),
        ("keys: [[a], []]", "keys"),
        ("keys: a, allow: 2, remember: first", "cannot go with"),
        ("keys: a, allow: 2, max_candidates: 2", "no record could fail"),
        ("keys: a, compare: {gap: {feild: b, by: edit}}", "did you mean 'field'"),
    ],
)
def test_refusals(project, options, says):
    message = project.refusal(step(options))
    assert message.startswith("rules.yaml:3:")
    assert says in message
