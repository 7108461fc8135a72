"""Differences in the operators of conditions."""

from ostiary.ir.comparisons import Compare
from ostiary.ir.expressions import JmesPath
from ostiary.lang.comparisons import EQUALITIES, NEGATED, SET_OPERATORS
from ostiary.lang.jmespath import tree
from ostiary.lang.pattern.scalars import RANGE
from ostiary.model.duration import parse_duration
from ostiary.model.values import Json
from ostiary.tools.linting.differences import Found

_FIRST_WITH_AN_EXPONENT = 1_000_000


def in_comparison(compare: Compare, *, granting: bool) -> Found:
    """A `granting` one lets something in when it holds, as an exception's or an attestation's does."""
    operator, key, value = compare.operator, _written(compare.key), _written(compare.value)
    if operator == "NotIn" and isinstance(value, str) and (isinstance(key, list) or _varies(compare.key)):
        yield "notin-own-value", compare.origin
    if operator == "AnyNotIn" and isinstance(value, str) and value.startswith("-") and RANGE.fullmatch(value):
        yield "negative-range", compare.origin
    if _favours_overflow(compare, granting):
        yield "duration-overflow", compare.origin
    if operator in SET_OPERATORS:
        if any(abs(number) >= _FIRST_WITH_AN_EXPONENT for number in _numbers([key, value])):
            yield "number-as-float", compare.origin
    elif _numbers([side for side in (key, value) if isinstance(side, list)]):
        yield "number-as-float", compare.origin
    is_membership = operator in SET_OPERATORS and (isinstance(value, list) or _varies(compare.value))
    if granting and (operator in NEGATED or not (is_membership or operator in EQUALITIES)):
        yield "operands-not-compared", compare.origin


def _favours_overflow(compare: Compare, granting: bool) -> bool:
    """Kyverno takes a huge number for less than a duration. That is the stricter where being less is denied."""
    if "Than" not in compare.operator:
        return False
    denies_lesser_key = ("Less" in compare.operator) is not granting
    number, limit = (compare.key, compare.value) if denies_lesser_key else (compare.value, compare.key)
    text = _written(limit)
    return _varies(number) and isinstance(text, str) and bool(parse_duration(text))


def _varies(side: JmesPath) -> bool:
    return not isinstance(side.tree, tree.Literal)


def _written(side: JmesPath) -> Json:
    """The value, with null for each part that holds a variable."""
    if isinstance(side.tree, tree.ListOf):
        return [_written(JmesPath(item)) for item in side.tree.items]
    return side.tree.value if isinstance(side.tree, tree.Literal) else None


def _numbers(value: Json) -> list[float]:
    if isinstance(value, list):
        return [number for item in value for number in _numbers(item)]
    return [value] if type(value) in (int, float) else []
