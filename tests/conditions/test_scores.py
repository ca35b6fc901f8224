from fractions import Fraction
from types import SimpleNamespace

from hypothesis import given, settings
from hypothesis import strategies as st

from streamsift.conditions import compile_expression

numbers = st.sampled_from(["0", "1", "2", "7", "0.1", "0.2", "0.3", "2.25", "-1", "-0.5"])
summands = st.tuples(
    st.sampled_from("+-"), numbers, st.sampled_from(["{w}*({t})", "({t})*{w}", "({t})"]), st.booleans()
)


def outcome(text, values):
    """What the condition gives, and the names that it asked for."""
    asked = []

    def resolve(name):
        return lambda scope: asked.append(name) or values[name]

    return compile_expression(text, steps=(), resolve=resolve).holds(SimpleNamespace()), asked


@settings(max_examples=300)
@given(st.lists(summands, min_size=2, max_size=5), st.sampled_from(["<", "<=", ">", ">="]), numbers)
def test_a_score_equals_plain_arithmetic(parts, relation, limit):
    text = " ".join(f"{sign} {form.format(w=w, t=f'x{n} < 1')}" for n, (sign, w, form, _) in enumerate(parts))
    total = sum(
        Fraction(w if "w" in form else 1) * (-1 if sign == "-" else 1) for sign, w, form, holds in parts if holds
    )
    values = {f"x{n}": 0 if part[3] else None for n, part in enumerate(parts)}
    side = total - Fraction(limit)
    expected = {"<": side < 0, "<=": side <= 0, ">": side > 0, ">=": side >= 0}[relation]
    assert outcome(f"{text.removeprefix('+ ')} {relation} {limit}", values)[0] is expected


def test_a_score_stops_when_it_is_settled():
    score = "9*(a == 0) - 2*(b > 2) + 3*(c == 0) >= 7"
    assert outcome(score, {"a": 0}) == (True, ["a"])
    assert outcome(score, {"a": 1}) == (False, ["a"])


def test_a_sum_with_other_terms_is_still_null_when_one_is():
    assert outcome("9*(a == 0) + b >= 7", {"a": 0, "b": None})[0] is False
