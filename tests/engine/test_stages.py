"""Skipping, groups and lists, and that no verdict depends on where a batch ends."""

from hypothesis import given
from hypothesis import strategies as st

from tests.support import Project, codes


def failures(verdict):
    return [(error["code"], error["field"]) for error in verdict.errors]


def test_a_failed_field_silences_all_that_depends_on_it(project):
    rules = """
        steps:
          - require: [buyer]
          - set: {field: city, to: buyer.city}
          - require: [city, shop]
          - check: {that: false, when: city == "x"}
    """
    (verdict,) = project.judge(rules, [{}])
    assert failures(verdict) == [("missing", "buyer"), ("missing", "shop")]
    assert "city" not in verdict.record


def test_a_warning_or_a_false_condition_blocks_nothing(project):
    rules = """
        steps:
          - require: {fields: [a], severity: warning}
          - require: [b]
          - set: {field: c, to: b, when: false}
          - require: [a, c]
    """
    (verdict,) = project.judge(rules, [{}])
    assert failures(verdict) == [("missing", "b"), ("missing", "a"), ("missing", "c")]


def test_a_groups_condition_is_tested_once_and_its_severity_is_a_default(project):
    rules = """
        steps:
          - group:
              name: first
              when: n == 1
              severity: warning
              steps:
                - set: {field: n, to: 2}
                - require: [a]
                - require: {fields: [b], severity: error}
          - set: {field: seen, to: 'failed("first")'}
    """
    taken, passed_over = project.judge(rules, [{"n": 1}, {"n": 0}])
    assert (failures(taken), len(taken.warnings), taken.record["seen"]) == ([("missing", "b")], 1, True)
    assert passed_over.record == {"n": 0, "seen": False}


def test_lists_nest_and_an_element_fails_alone(project):
    rules = """
        steps:
          - group:
              for_each: orders
              steps:
                - group:
                    for_each: orders.items
                    steps:
                      - require: [orders.items.qty]
                      - set: {field: orders.items.total, to: orders.items.qty * price}
                - set: {field: orders.total, to: sum(orders.items.total)}
          - check: sum(orders.total) == 0
    """
    orders = [{"items": [{"qty": 1}, {"qty": 2}]}, {"items": [{}, {"qty": 4}]}, {"items": "none"}]
    (verdict,) = project.judge(rules, [{"price": 10, "orders": orders}])
    assert failures(verdict) == [("missing", "orders.1.items.0.qty"), ("unparsable", "orders.2.items")]
    assert verdict.record["orders"] == [
        {"items": [{"qty": 1, "total": 10}, {"qty": 2, "total": 20}], "total": 30},
        {"items": [{}, {"qty": 4, "total": 40}]},
        {"items": "none"},
    ]


def test_elements_can_be_scalars_and_can_add_up_in_the_record(project):
    rules = """
        steps:
          - group:
              for_each: sizes
              steps:
                - parse: {field: sizes, as: integer}
                - set: {field: total, to: total + sizes}
    """
    good, bad = project.judge(rules, [{"sizes": ["1", "2"], "total": 0}, {"sizes": ["1", "x"], "total": 0}])
    assert good.record == {"sizes": [1, 2], "total": 3}
    assert failures(bad) == [("unparsable", "sizes.1")]


def test_a_write_through_a_scalar_fails_and_keeps_it(project):
    (verdict,) = project.judge("steps:\n  - set: {field: a.b, to: 1}", [{"a": 5}])
    assert (codes(verdict), verdict.record["a"]) == (["unparsable"], 5)


INTERLEAVED = """
    steps:
      - group:
          when: kind == "card"
          steps:
            - duplicates: {name: first, keys: [a], within: 1d, into: one}
            - check: n != 0
      - set: {field: b, to: n % 2}
      - duplicates: {name: second, keys: [b], within: 1d, into: two, severity: warning, remember: all}
      - check: n != 1
"""
RECORDS = st.fixed_dictionaries(
    {"kind": st.sampled_from(["card", "cash"]), "a": st.integers(0, 3), "n": st.integers(0, 4)}
)


def test_a_batch_gives_the_verdicts_of_one_record_at_a_time(tmp_path):
    @given(st.lists(RECORDS, max_size=25))
    def holds(records):
        singly = Project(tmp_path).load(INTERLEAVED)
        assert Project(tmp_path).judge(INTERLEAVED, records) == [singly.judge(record) for record in records]

    holds()
