import pytest

from tests.support import codes


@pytest.mark.parametrize(
    ("value", "valid"), [(0, True), (False, True), ([], True), (None, False), (" \u00a0\t", False)]
)
def test_require_fails_only_what_is_blank(project, value, valid):
    assert [each.valid for each in project.judge("steps:\n  - require: a", [{"a": "x"}, {"a": value}])] == [True, valid]


def test_check_is_named_after_its_first_field_and_shows_its_condition(project):
    (verdict,) = project.judge("steps:\n  - check: {when: kind == 1, that: qty <= stock}", [{"kind": 1}])
    assert verdict.errors == [
        {"step": "check:qty", "code": "check_failed", "field": "qty", "message": "not true: qty <= stock"}
    ]


def test_set_copies_so_that_a_later_write_changes_one_field(project):
    rules = "steps:\n  - set: {field: b, to: a}\n  - set: {field: b.n, to: 2}\n  - check: a.n == 1"
    (verdict,) = project.judge(rules, [{"a": {"n": 1}}])
    assert (codes(verdict), verdict.record["b"]) == ([], {"n": 2})


@pytest.mark.parametrize(
    ("items", "valid"), [([{"sku": 1}, {"sku": 0}], True), ([{"sku": 1}, {}], False), ([], False), ({"sku": []}, True)]
)
def test_require_through_a_list_wants_every_element_to_have_it(project, items, valid):
    assert project.judge("steps:\n  - require: items.sku", [{"items": items}])[0].valid == valid
