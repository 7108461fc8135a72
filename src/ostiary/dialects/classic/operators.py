"""The 18 operators of conditions. Operands that an operator cannot compare make it false."""

import operator
from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeAlias

import orjson

from ostiary.lang.jmespath.functions.standard import to_number
from ostiary.lang.jmespath.values import NUMBERS, brief, scalar_text
from ostiary.lang.pattern.scalars import RANGE, Test, scalar_test
from ostiary.lang.semver import parse_version
from ostiary.model import wildcard
from ostiary.model.duration import SECOND, parse_duration
from ostiary.model.quantity import parse_quantity
from ostiary.model.values import Json, equal

Operator: TypeAlias = Callable[[Json, Json], bool]


def _nanoseconds(value: Json) -> float | None:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value * SECOND
    return parse_duration(value) if isinstance(value, str) else None


def _measures(key: Json, value: Json) -> tuple[Json, Json] | None:
    """Both as durations if either is written as one, where a number is seconds; else both as quantities."""
    if any(isinstance(each, str) and each[-1:] in ("s", "m", "h") for each in (key, value)):
        lengths = _nanoseconds(key), _nanoseconds(value)
        if None not in lengths:
            return lengths
    if isinstance(key, str) and isinstance(value, str):
        left, right = parse_quantity(key), parse_quantity(value)
        if left is not None and right is not None:
            return left.amount, right.amount
    return None


def equals(key: Json, value: Json) -> bool:
    if isinstance(key, str):
        if key == value:
            return True
        if measures := _measures(key, value):
            return bool(measures[0] == measures[1])
        return isinstance(value, str) and wildcard.matches(value, key)
    if key.__class__ in NUMBERS:
        return bool(key == to_number(value))
    return key is not None and equal(key, value)


def not_equals(key: Json, value: Json) -> bool:
    return key is not None and not equals(key, value)


def is_plain_word(value: Json) -> bool:
    """Tell whether nothing but the same string equals this value."""
    return (
        isinstance(value, str)
        and not wildcard.has_wildcard(value)
        and (parse_quantity(value), parse_duration(value), to_number(value)) == (None, None, None)
    )


def _ordered(compare: Operator, key: Json, value: Json) -> bool:
    if key.__class__ in NUMBERS and value.__class__ in NUMBERS:
        return compare(key, value)
    pair = _measures(key, value) or (to_number(key), to_number(value))
    if None in pair and isinstance(key, str) and isinstance(value, str):
        pair = parse_version(key), parse_version(value)
    if None in pair:
        pair = _amount(key), _amount(value)
    return None not in pair and compare(*pair)


def _amount(value: Json) -> Json:
    """A manifest may write a quantity as a plain number."""
    quantity = parse_quantity(scalar_text(value)) if value.__class__ in (str, int, float) else None
    return None if quantity is None else quantity.amount


def _durations(compare: Operator, key: Json, value: Json) -> bool:
    pair = _nanoseconds(key), _nanoseconds(value)
    return None not in pair and compare(*pair)


def _word(item: Json) -> str:
    if item.__class__ is str:
        return str(item)
    return (
        "<nil>"
        if item is None
        else brief(item, 10**6)
        if isinstance(item, dict | list)
        else scalar_text(item)
    )


def members_of(value: Json) -> list[str] | None:
    """The items of a list, of a string that holds a JSON list, or else the one value."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        try:
            value = orjson.loads(value)
        except orjson.JSONDecodeError:
            return [value]
    if value is None or isinstance(value, dict):
        return None
    return list(map(_word, value)) if isinstance(value, list) else [_word(value)]


def _membership(value: Json) -> Test | None:
    """Make a test for being among the members. Wildcards count on either side."""
    if isinstance(value, str) and (ends := RANGE.fullmatch(value)) and not ends[2]:
        in_range = scalar_test(value)
        return lambda item: item is not None and in_range(item)
    members = members_of(value)
    if members is None:
        return None
    exact = frozenset(members)
    patterns = [wildcard.matcher(member) for member in exact if "*" in member or "?" in member]

    def has(item: Json) -> bool:
        text = item if item.__class__ is str else _word(item)
        if text in exact or (patterns and any(matches(text) for matches in patterns)):
            return True
        return ("*" in text or "?" in text) and any(map(wildcard.matcher(text), exact))

    return has


def _set_test(quantifier: Callable[[Iterable[bool]], bool], negated: bool, value: Json) -> Test:
    has = _membership(value)
    if has is None:
        return lambda _key: False

    def test(key: Json) -> bool:
        if key.__class__ is list:
            return quantifier(map(has, key)) is not negated
        return key is not None and key.__class__ is not dict and has(key) is not negated

    return test


# Each makes, from a value, the test of a key. Some item is not in a set when not all are in it.
SET_TESTS: dict[str, Callable[[Json], Test]] = {
    "AnyIn": partial(_set_test, any, False),
    "AllIn": partial(_set_test, all, False),
    "AnyNotIn": partial(_set_test, all, True),
    "AllNotIn": partial(_set_test, any, True),
    "In": partial(_set_test, all, False),
    "NotIn": partial(_set_test, all, True),
}
_ORDERS = {
    "GreaterThan": operator.gt,
    "GreaterThanOrEquals": operator.ge,
    "LessThan": operator.lt,
    "LessThanOrEquals": operator.le,
}
OPERATORS: dict[str, Operator] = {
    "Equals": equals,
    "Equal": equals,
    "NotEquals": not_equals,
    "NotEqual": not_equals,
    **{name: partial(lambda make, key, value: make(value)(key), make) for name, make in SET_TESTS.items()},
    **{name: partial(_ordered, compare) for name, compare in _ORDERS.items()},
    **{f"Duration{name}": partial(_durations, compare) for name, compare in _ORDERS.items()},
}
