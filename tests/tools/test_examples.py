import pytest

from streamsift import ConfigError
from streamsift.tools.examples import Difference, run_examples

RULES = "steps:\n  - require: [zip]\n  - set: {field: next, to: n + 1}"


def differences(project, example):
    rules = project.rules(RULES, {"rules.test.yaml": f"tests:\n  - {{name: it, {example}}}\n"})
    return run_examples(rules, {})[0].differences


def test_values_are_typed_as_json_would_and_leading_zeros_stay_text(project):
    assert differences(project, 'record: {zip: 01821, n: 0.1}, expect: {fields: {zip: "01821", next: 1.1}}') == []
    assert differences(project, 'record: {zip: NO, n: 1}, expect: {fields: {next: "2"}}') == [
        Difference("next", "2", 2)
    ]


@pytest.mark.parametrize(
    ("expect", "what"),
    [
        ("valid: true", ["valid", "errors"]),
        ("errors: []", ["errors"]),
        ("errors: [{code: missing, field: n}]", ["errors"]),
        ("warnings: [missing]", ["warnings"]),
        ("routes: [t.valid]", ["routes"]),
        ("valid: false, errors: [missing], routes: t.invalid", []),
    ],
)
def test_each_expectation_can_fail(project, expect, what):
    assert [each.what for each in differences(project, f"record: {{}}, expect: {{{expect}}}")] == what


@pytest.mark.parametrize(("expect", "words"), [("{}", "expects nothing"), ("{vaild: true}", "did you mean 'valid'")])
def test_an_example_that_checks_nothing_is_refused(project, expect, words):
    with pytest.raises(ConfigError, match=words):
        differences(project, f"record: {{}}, expect: {expect}")


def test_the_command_shows_differences_and_exits_1(project):
    differences(project, "record: {zip: a, n: 1}, expect: {fields: {next: 3}}")
    done = project.cli("test", "rules.yaml", "rules.test.yaml")
    assert done.returncode == 1
    assert done.stdout.split() == "FAILED rules.test.yaml:2: it next expected 3 got 2 0 passed, 1 failed".split()  # noqa: SIM905


def test_a_failed_example_names_a_key_that_is_spelt_otherwise(project):
    differences(project, "record: {ZIP: a, n: 1, N: 2}, expect: {valid: true}")
    hints = [line.strip() for line in project.cli("test", "rules.yaml").stdout.splitlines() if "the record has" in line]
    assert hints == ['the record has "ZIP", but the rule set reads "zip"']
