"""A weighted sum of tests against a fixed number, such as `7*(a <= 1) - 2*(a > 2) + 5*(b == 0) >= 9`.

Like `and` and `or`, it stops at the term that settles it. In a `where`, that saves working out distances.
"""

import ast
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from math import lcm

from streamsift.conditions.terms import Scope, Term, by_record

_MOST_DIGITS = 30
"""Longer numbers are left to ordinary arithmetic, which has its own rules for them."""


def threshold(node: ast.Compare, compile_term: Callable[[ast.expr], Term]) -> Term | None:
    """None if the comparison has another shape."""
    relation, limit = node.ops[0], _number(node.comparators[0])
    if len(node.ops) > 1 or limit is None or not isinstance(relation, ast.Gt | ast.GtE | ast.Lt | ast.LtE):
        return None
    sign = 1 if isinstance(relation, ast.Gt | ast.GtE) else -1
    parts = _summands(node.left, sign)
    if parts is None or len(parts) < 2:
        return None

    # In whole units, and with a penalty recast as a reward for its opposite, the sum only grows.
    unit = lcm(limit.denominator, *(weight.denominator for weight, _ in parts))
    tests = [(compile_term(test).evaluate, weight > 0, int(abs(weight) * unit)) for weight, test in parts]
    needed = int((sign * limit - sum(weight for weight, _ in parts if weight < 0)) * unit)
    needed += isinstance(relation, ast.Gt | ast.Lt)
    slack = sum(reward for _, _, reward in tests) - needed

    def evaluate(scope: Scope) -> bool:
        gained = lost = 0
        for test, rewarded, reward in tests:
            if test(scope) is rewarded:
                if (gained := gained + reward) >= needed:
                    return True
            elif (lost := lost + reward) > slack:
                return False
        return gained >= needed

    return Term(evaluate, by_record(evaluate).column, is_boolean=True)


def _summands(node: ast.expr, sign: int) -> list[tuple[Fraction, ast.expr]] | None:
    match node:
        case ast.BinOp(left, ast.Add() | ast.Sub() as operator, right):
            first, second = _summands(left, sign), _summands(right, -sign if isinstance(operator, ast.Sub) else sign)
            return first + second if first and second else None
        case ast.BinOp(left, ast.Mult(), right):
            for factor, test in ((left, right), (right, left)):
                if (weight := _number(factor)) is not None and _is_test(test):
                    return [(sign * weight, test)]
    return [(Fraction(sign), node)] if _is_test(node) else None


def _is_test(node: ast.expr) -> bool:
    """Whether it can only be true or false."""
    match node:
        case ast.Compare() | ast.UnaryOp(ast.Not()):
            return True
        case ast.BoolOp(_, values):
            return all(map(_is_test, values))
    return False


def _number(node: ast.expr) -> Fraction | None:
    match node:
        case ast.UnaryOp(ast.USub(), operand):
            number = _number(operand)
            return None if number is None else -number
        case ast.Constant(value) if isinstance(value, int | Decimal) and abs(Decimal(value).adjusted()) < _MOST_DIGITS:
            return Fraction(value)
    return None
