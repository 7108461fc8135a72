"""The 18 operators of conditions. Operands that an operator cannot compare make it false."""

import math
import operator
import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple, TypeAlias

import orjson

from ostiary.lang.jmespath.functions.standard import to_number
from ostiary.lang.jmespath.values import NUMBERS, scalar_text
from ostiary.lang.pattern.scalars import RANGE, Test, scalar_test
from ostiary.lang.semver import parse_version
from ostiary.model import wildcard
from ostiary.model.duration import SECOND, parse_duration
from ostiary.model.quantity import parse_quantity
from ostiary.model.values import Json, equal
from ostiary.model.wildcard import Wild

Operator: TypeAlias = Callable[[Json, Json], bool]

_UNBOUNDED = re.compile(r"[-+]?(?:inf|infinity|[0-9]+(?:\.[0-9]*)?e\+?[0-9]+)", re.IGNORECASE | re.ASCII)


def _nanoseconds(value: Json) -> int | None:
    """A number is whole seconds."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return int(value) * SECOND if math.isfinite(value) else None
    return parse_duration(value) if isinstance(value, str) else None


def _measures(key: Json, value: Json) -> tuple[Json, Json] | None:
    """Both as durations, if one has a unit of time and the other is such or a number; else as quantities."""
    timed = [isinstance(each, str) and each[-1:] in ("s", "m", "h") for each in (key, value)]
    if any(timed) and "0" not in (key, value):
        lengths = _nanoseconds(key), _nanoseconds(value)
        if None not in lengths:
            return lengths
    if isinstance(key, str) and isinstance(value, str):
        left, right = parse_quantity(key), parse_quantity(value)
        if left is not None and right is not None:
            return left.amount, right.amount
    return None


def equals(key: Json, value: Json, *, wild: bool = True) -> bool:
    if isinstance(key, str):
        if key == value:
            return True
        if measures := _measures(key, value):
            return bool(measures[0] == measures[1])
        return wild and isinstance(value, str) and wildcard.matches(value, key)
    if key.__class__ in NUMBERS:
        return bool(key == to_number(value))
    return key is not None and equal(key, value)


def not_equals(key: Json, value: Json, *, wild: bool = True) -> bool:
    return key is not None and not equals(key, value, wild=wild)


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
    pair = _measures(key, value) or (_number(key), _number(value))
    if None in pair and isinstance(key, str) and isinstance(value, str):
        versions = parse_version(key), parse_version(value)
        if None not in versions:
            return compare(*versions)
    if None in pair:  # Numeric text is seconds beside a duration.
        left, right = (
            each if number is None else number for each, number in zip((key, value), pair, strict=True)
        )
        pair = _measures(left, right) or (_amount(key), _amount(value))
    return None not in pair and compare(*pair)


def _number(value: Json) -> float | None:
    """Text such as `Inf` or `1e9999` is past every limit."""
    number = to_number(value)
    if number is None and isinstance(value, str) and _UNBOUNDED.fullmatch(value):
        return float(value)
    return number


def _amount(value: Json) -> Json:
    """A manifest may write a quantity as a plain number."""
    quantity = parse_quantity(scalar_text(value)) if value.__class__ in (str, int, float) else None
    return _number(value) if quantity is None else quantity.amount


def _durations(compare: Operator, key: Json, value: Json) -> bool:
    pair = _nanoseconds(key), _nanoseconds(value)
    return None not in pair and compare(*pair)


def _word(item: Json) -> str:
    """An item as Go prints it."""
    if item.__class__ is str:
        return str(item)
    if isinstance(item, list):
        return f"[{' '.join(map(_word, item))}]"
    if isinstance(item, dict):
        return f"map[{' '.join(f'{key}:{_word(item[key])}' for key in sorted(item))}]"
    return "<nil>" if item is None else scalar_text(item)


def _json_list(value: Json) -> list[Json] | None:
    if isinstance(value, str) and value.lstrip().startswith("["):
        try:
            return list(orjson.loads(value))
        except orjson.JSONDecodeError:
            return None
    return None


def members_of(value: Json) -> list[str] | None:
    """The items of a list, of a string that holds a JSON list, or else the one value."""
    if value is None or isinstance(value, dict):
        return None
    listed = value if isinstance(value, list) else _json_list(value)
    return [_word(value)] if listed is None else list(map(_word, listed))


def _among(members: list[str], wild: Wild) -> Test:
    exact = frozenset(members)
    patterns = [wildcard.matcher(each) for each in exact if "*" in each or "?" in each] if wild.value else []
    by_key = wild.key

    def has(item: Json) -> bool:
        text = item if item.__class__ is str else _word(item)
        if text in exact or (patterns and any(matches(text) for matches in patterns)):
            return True
        return by_key and ("*" in text or "?" in text) and any(map(wildcard.matcher(text), exact))

    return has


class SetOperator(NamedTuple):
    """Some item is not in a set when not all are in it."""

    quantifier: Callable[[Iterable[bool]], bool]
    negated: bool
    deprecated: bool = False  # It knows no ranges, and no wildcards for a list of keys.

    def test_for(self, value: Json, wild: Wild) -> Test:
        """Make, from a value, the test of a key."""
        members = members_of(value)
        if members is None:
            return lambda _key: False
        has_one, has_item = self._memberships(value, members, wild)
        quantifier, negated = self.quantifier, self.negated

        def test(key: Json) -> bool:
            if key.__class__ is list:
                return quantifier(map(has_item, key)) is not negated
            return key is not None and key.__class__ is not dict and has_one(key) is not negated

        return test

    def _memberships(self, value: Json, members: list[str], wild: Wild) -> tuple[Test, Test]:
        """The tests for a key that is one value, and for an item of a key that is a list."""
        ends = isinstance(value, str) and not self.deprecated and RANGE.fullmatch(value)
        if ends and not ends[2]:
            in_range = scalar_test(value) if wild.value else value.__eq__

            def within(item: Json) -> bool:
                return in_range(_word(item))

            return within, within
        has_item = _among(members, Wild(False, False) if self.deprecated else wild)
        if isinstance(value, list):
            return _among(members, wild) if self.deprecated else has_item, has_item
        # Against a string, one key is never a pattern, and neither are the items of JSON.
        whole = _among([_word(value)], Wild(False, wild.value))
        if members == [value]:
            return whole, has_item
        listed = _among(members, Wild(False, False))
        return lambda key: listed(key) or whole(key), has_item


SET_OPERATORS = {
    "AnyIn": SetOperator(any, negated=False),
    "AllIn": SetOperator(all, negated=False),
    "AnyNotIn": SetOperator(all, negated=True),
    "AllNotIn": SetOperator(any, negated=True),
    "In": SetOperator(all, negated=False, deprecated=True),
    "NotIn": SetOperator(all, negated=True, deprecated=True),
}
EQUALITIES = {"Equals": equals, "Equal": equals, "NotEquals": not_equals, "NotEqual": not_equals}
NEGATED = frozenset(("NotEquals", "NotEqual", "AnyNotIn", "AllNotIn", "NotIn"))
_ORDERS = {
    "GreaterThan": operator.gt,
    "GreaterThanOrEquals": operator.ge,
    "LessThan": operator.lt,
    "LessThanOrEquals": operator.le,
}
_ORDERINGS: dict[str, Operator] = {
    **{name: partial(_ordered, compare) for name, compare in _ORDERS.items()},
    **{f"Duration{name}": partial(_durations, compare) for name, compare in _ORDERS.items()},
}


def operator_for(name: str, wild: Wild) -> Operator:
    if name in SET_OPERATORS:
        test_for = SET_OPERATORS[name].test_for
        return lambda key, value: test_for(value, wild)(key)
    if name in EQUALITIES:
        return EQUALITIES[name] if wild.value else partial(EQUALITIES[name], wild=False)
    return _ORDERINGS[name]


# As they are between the policy's own texts.
OPERATORS = {name: operator_for(name, Wild()) for name in (*EQUALITIES, *SET_OPERATORS, *_ORDERINGS)}
