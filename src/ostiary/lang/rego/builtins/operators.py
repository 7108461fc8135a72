"""Comparison, arithmetic and the set operators."""

import math
import operator
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Decimal
from fractions import Fraction

from ostiary.lang.rego.builtins.registry import Table
from ostiary.lang.rego.runtime import item_at
from ostiary.lang.rego.values import UNDEFINED, Number, RegoSet, key_of, rank, same
from ostiary.lang.scope import Context
from ostiary.model.values import Json

_ORDERED_BY_PYTHON = (int, float, str)
_SHORTEST_ROUNDED = 16  # characters; a double that prints in fewer was not rounded


def _ordering(compare: Callable[[Json, Json], Json]) -> Callable[[Json, Json], bool]:
    def ordered(left: Json, right: Json) -> bool:
        if left.__class__ is right.__class__ and left.__class__ in _ORDERED_BY_PYTHON:
            return bool(compare(left, right))
        return bool(compare(rank(left), rank(right)))

    return ordered


def _exact(number: Number) -> Fraction:
    """The number that a double stands for, so that 0.1 + 0.2 is 0.3 and 1 / 3 * 3 is 1, as in OPA."""
    if isinstance(number, int):
        return Fraction(number)
    written = repr(number)
    if (
        len(written) > _SHORTEST_ROUNDED
        and float(ratio := Fraction(number).limit_denominator(10_000)) == number
    ):
        return ratio
    return Fraction(written)


def _rounded(number: Fraction) -> Number:
    return number.numerator if number.denominator == 1 else float(number)


def _arithmetic(combine: Callable[[Json, Json], Json]) -> Callable[[Number, Number], Number]:
    def calculate(left: Number, right: Number) -> Number:
        if left.__class__ is int and right.__class__ is int:
            return int(combine(left, right))
        return _rounded(combine(_exact(left), _exact(right)))

    return calculate


add, multiply, _subtract = map(_arithmetic, (operator.add, operator.mul, operator.sub))


def _minus(left: Number | RegoSet, right: Number | RegoSet) -> Json:
    if isinstance(left, int) and isinstance(right, int):
        return left - right
    if isinstance(left, RegoSet) and isinstance(right, RegoSet):
        return RegoSet({key: member for key, member in left.items() if key not in right})
    if isinstance(left, RegoSet) or isinstance(right, RegoSet):
        return UNDEFINED
    return _subtract(left, right)


def _divide(left: Number, right: Number) -> Number:
    if isinstance(left, int) and isinstance(right, int) and left % right == 0:
        return left // right
    return _rounded(_exact(left) / _exact(right))


def _remainder(left: int, right: int) -> int:
    """It has the sign of the dividend."""
    return abs(left) % abs(right) * (-1 if left < 0 else 1)


def _round(number: Number) -> int:
    return int(Decimal(repr(number)).to_integral_value(ROUND_HALF_UP))


def _whole(function: Callable[[Number], Json]) -> Callable[[Number], Json]:
    def apply(number: Number) -> Json:
        return function(number)

    return apply


def _bitwise(combine: Callable[[int, int], int]) -> Callable[[Context, int, int], int]:
    def apply(context: Context, left: int, right: int) -> int:
        context.charge(max(right, 0) // 64 if combine is operator.lshift else 0)
        return combine(left, right)

    return apply


def _negate_bits(number: int) -> int:
    return ~number


def _range_step(context: Context, first: int, last: int, step: int) -> Json:
    if step <= 0:
        return UNDEFINED
    context.charge(abs(last - first) // step)
    return list(range(first, last + 1, step) if first <= last else range(first, last - 1, -step))


def _range(context: Context, first: int, last: int) -> Json:
    return _range_step(context, first, last, 1)


def intersect(left: RegoSet, right: RegoSet) -> RegoSet:
    return RegoSet({key: member for key, member in left.items() if key in right})


def _difference(left: RegoSet, right: RegoSet) -> Json:
    return _minus(left, right)


def _unite(left: RegoSet, right: RegoSet) -> RegoSet:
    return RegoSet(left | right)


def _is_member(context: Context, value: Json, collection: Json) -> bool:
    if isinstance(collection, RegoSet):
        return key_of(value) in collection
    if not isinstance(collection, list | dict):
        return False
    context.charge(len(collection) // 8)
    items = collection if isinstance(collection, list) else collection.values()
    return value in items if value.__class__ is str else any(same(value, item) for item in items)


def _is_entry(key: Json, value: Json, collection: Json) -> bool:
    found = item_at(collection, key)
    return found is not UNDEFINED and same(found, value)


CHEAP: Table = {
    "equal": same,
    "neq": lambda left, right: not same(left, right),
    "lt": _ordering(operator.lt),
    "lte": _ordering(operator.le),
    "gt": _ordering(operator.gt),
    "gte": _ordering(operator.ge),
    "internal.member_2": _is_member,
    "internal.member_3": _is_entry,
}
FUNCTIONS: Table = {
    "plus": add,
    "minus": _minus,
    "mul": multiply,
    "div": _divide,
    "rem": _remainder,
    "and": intersect,
    "or": _unite,
    "set_diff": _difference,
    "abs": _whole(abs),
    "ceil": _whole(math.ceil),
    "floor": _whole(math.floor),
    "round": _round,
    "numbers.range": _range,
    "numbers.range_step": _range_step,
    "bits.and": _bitwise(operator.and_),
    "bits.or": _bitwise(operator.or_),
    "bits.xor": _bitwise(operator.xor),
    "bits.lsh": _bitwise(operator.lshift),
    "bits.rsh": _bitwise(operator.rshift),
    "bits.negate": _negate_bits,
}
