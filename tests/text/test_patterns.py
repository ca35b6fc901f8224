import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamsift.text.pattern_syntax import parse_pattern
from streamsift.text.patterns import Patterns

SHORTHANDS = {"?": ("repeat", "+"), "*": ("optional", ("repeat", "&"))}


def compiled(*patterns, **parts):
    return Patterns([parse_pattern(pattern, parts) for pattern in patterns])


def captured(patterns, classes):
    """The positions of the tokens that each field takes."""
    runs = patterns.match(classes)
    if runs is None:
        return None
    return {(run.field, token) for run in runs for token in range(run.start, run.end)}


def written(tree):
    match tree:
        case str():
            return tree
        case ("series", parts):
            return "{" + " ".join(map(written, parts)) + "}"
        case ("choice", parts):
            return "{" + "|".join(map(written, parts)) + "}"
        case ("optional", part):
            return f"[{written(part)}]"
        case ("repeat", part):
            return f"{{{written(part)}...}}"
        case (field, part):
            return f"{{{written(part)}:{field}}}"


def backtrack(tree, classes, at, taken):
    """Every way to match from `at`, in the order of preference."""
    match SHORTHANDS.get(tree, tree) if isinstance(tree, str) else tree:
        case str():
            if at < len(classes) and tree in ("&", classes[at]):
                yield at + 1, taken
        case ("series", []):
            yield at, taken
        case ("series", [first, *rest]):
            for end, more in backtrack(first, classes, at, taken):
                yield from backtrack(("series", rest), classes, end, more)
        case ("choice", parts):
            for part in parts:
                yield from backtrack(part, classes, at, taken)
        case ("optional", part):
            yield from backtrack(("choice", [part, ("series", [])]), classes, at, taken)
        case ("repeat", part):
            for end, more in backtrack(part, classes, at, taken):
                yield from again(part, classes, end, more) if end > at else [(end, more)]
        case (field, part):
            for end, more in backtrack(part, classes, at, taken):
                yield end, more | {(field, token) for token in range(at, end)}


def again(part, classes, at, taken):
    for end, more in backtrack(part, classes, at, taken):
        if end > at:
            yield from again(part, classes, end, more)
    yield at, taken


trees = st.recursive(
    st.sampled_from("AB+&?*"),
    lambda inner: (
        st.tuples(st.sampled_from(["series", "choice"]), st.lists(inner, min_size=2, max_size=3))
        | st.tuples(st.sampled_from(["optional", "repeat", "x", "y", "z"]), inner)
    ),
    max_leaves=6,
)


@settings(max_examples=200)
@given(st.lists(trees, min_size=1, max_size=2), st.lists(st.text("AB+", max_size=4), min_size=4, max_size=4))
def test_matching_agrees_with_backtracking(patterns, values):
    matcher = compiled(*map(written, patterns))
    for classes in values:
        ways = backtrack(("choice", patterns), classes, 0, frozenset())
        assert captured(matcher, classes) == next((taken for end, taken in ways if end == len(classes)), None)


@settings(max_examples=200)
@given(st.lists(st.sampled_from([*"A+^?&*[]{}|$:\\.0a é", "...", ":f", "$p", "$loop"]), max_size=10).map("".join))
def test_any_text_is_a_pattern_or_a_clear_refusal(text):
    try:
        outcome = compiled(text, p="A|B...", loop="[$loop]").match("A+^")
    except ValueError as refusal:
        outcome = str(refusal)
    assert outcome is None or isinstance(outcome, tuple) or len(outcome.split()) > 2


def test_a_pattern_that_would_backtrack_for_ever_fails_on_the_longest_value():
    assert compiled("^ {{?...}... [+]}... * * * * T").match("+" * 10_000) is None
    assert captured(compiled("{?...}... +:last"), "+" * 10_000) == {("last", 9_999)}


def test_alternatives_bind_before_a_repeat_and_a_repeat_before_a_capture():
    assert captured(compiled("A|B...:f ^"), "ABA^") == {("f", 0), ("f", 1), ("f", 2)}


def test_operands_need_no_spaces():
    assert compiled("^D++T").match("^D++T") == ()


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("^ [D", "lacks a closing ']'"),
        ("{^ D]", "lacks a closing '}'"),
        ("^ }", "'}' closes nothing"),
        ("[]", "no operand before ']'"),
        ("^ |", "an operand on each side"),
        ("^:a|>", "the order is A|B...:field"),
        ("^: house", "needs a field's name"),
        ("word", "a part starts with $"),
        ("0", "class 0 are left out"),
        ("%", "'%' is no class"),
        ("$wrd", "did you mean '$word'"),
        ("$loop", "$loop is defined by way of itself"),
        ("[" * 1000, "nested over 30 deep"),
        ("$p20", "over 500 operands"),
    ],
)
def test_a_mistake_is_named(pattern, message):
    doubling = {f"p{n + 1}": f"$p{n} $p{n}" for n in range(20)}
    with pytest.raises(ValueError, match=re.escape(message)):
        compiled(pattern, word="+", loop="A [$loop]", p0="A", **doubling)


def test_patterns_that_can_never_win_are_found():
    assert compiled("^ ?", "^ + +", "^ T", "^ X", "*").never_chosen("^+T") == [1, 3]
