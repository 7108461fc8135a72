"""Arithmetic on numbers, quantities and durations. A string is a quantity if it can be: `5m` is 0.005."""

import math
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import partial, reduce
from typing import NamedTuple

from ostiary.lang.jmespath.functions.signature import ANY, ARRAY, NUMBER, Function, misuse
from ostiary.lang.jmespath.values import whole_if_possible
from ostiary.model.duration import SECOND, format_duration, parse_duration
from ostiary.model.quantity import Notation, Quantity, parse_quantity
from ostiary.model.values import Json

_LARGEST = 10**300


class _Operand(NamedTuple):
    unit: str  # number, quantity or duration
    amount: Fraction
    notation: Notation = "decimal"


def _read(name: str, value: Json) -> _Operand:
    if type(value) in NUMBER and abs(value) < _LARGEST:
        return _Operand("number", Fraction(repr(value)))
    if isinstance(value, str):
        if (quantity := parse_quantity(value)) is not None:
            return _Operand("quantity", *quantity)
        if (nanoseconds := parse_duration(value)) is not None:
            return _Operand("duration", Fraction(nanoseconds))
    raise misuse(name, "invalid operands")


def _write(name: str, like: _Operand, amount: Fraction) -> Json:
    if abs(amount) >= (2**63 if like.unit == "duration" else _LARGEST):
        raise misuse(name, "the result is too large")
    if like.unit == "number":
        return whole_if_possible(float(amount))
    return format_duration(int(amount)) if like.unit == "duration" else str(Quantity(amount, like.notation))


def _in_unit_of(other: _Operand, operand: _Operand) -> _Operand:
    """Beside a quantity a number is one too, and beside a duration it is seconds."""
    if operand.unit != "number":
        return operand
    return other._replace(amount=operand.amount * (SECOND if other.unit == "duration" else 1))


def _alike(name: str, combine: Callable[[Fraction, Fraction], Fraction], first: Json, second: Json) -> Json:
    left, right = _read(name, first), _read(name, second)
    left, right = _in_unit_of(right, left), _in_unit_of(left, right)
    if left.unit != right.unit:
        raise misuse(name, "Types mismatch")
    return _write(name, left if left.amount else right, combine(left.amount, right.amount))


def _add(first: Json, second: Json, name: str = "add") -> Json:
    if first.__class__ is int and second.__class__ is int:
        return first + second
    return _alike(name, Fraction.__add__, first, second)


def _sum(items: list[Json]) -> Json:
    if len(items) == 1:
        _read("sum", items[0])
    return reduce(partial(_add, name="sum"), items) if items else 0


def _multiply(first: Json, second: Json) -> Json:
    left, right = _read("multiply", first), _read("multiply", second)
    if "number" not in (left.unit, right.unit):
        raise misuse("multiply", "Types mismatch")
    return _write("multiply", right if left.unit == "number" else left, left.amount * right.amount)


def _divide(first: Json, second: Json) -> Json:
    left, right = _read("divide", first), _read("divide", second)
    if right.unit not in ("number", left.unit):
        raise misuse("divide", "Types mismatch")
    if right.amount == 0:
        raise misuse("divide", "Zero divisor passed")
    quotient = left.amount / right.amount
    if left.unit == right.unit:
        return _write("divide", _Operand("number", quotient), quotient)
    if left.unit == "quantity":  # The quotient is cut to the precision of the finer operand.
        scale = max(_scale(first, left.amount), _scale(second, right.amount))
        quotient = Fraction(math.trunc(quotient * scale), scale)
    return _write("divide", left, quotient)


def _scale(written: Json, amount: Fraction) -> int:
    least = {"m": 3, "u": 6, "n": 9}.get(str(written)[-1], 0)
    return next((10**places for places in range(least, 9) if (amount * 10**places).denominator == 1), 10**9)


def _remainder(left: Fraction, right: Fraction) -> Fraction:
    if left.denominator != 1 or right.denominator != 1:
        raise misuse("modulo", "Non-integer argument(s) passed for modulo")
    if right == 0:
        raise misuse("modulo", "Zero divisor passed")
    return left - right * math.trunc(left / right)


def _round(number: float, places: float) -> float:
    if places != int(places) or places < 0:
        raise misuse("round", "the number of places must be a whole number, and not negative")
    step = Decimal(10) ** -min(int(places), 20)
    return whole_if_possible(float(Decimal(repr(number)).quantize(step, ROUND_HALF_UP, Context(prec=400))))


FUNCTIONS = (
    Function("add", _add, (ANY, ANY)),
    Function("sum", _sum, (ARRAY,)),
    Function("subtract", partial(_alike, "subtract", Fraction.__sub__), (ANY, ANY)),
    Function("multiply", _multiply, (ANY, ANY)),
    Function("divide", _divide, (ANY, ANY)),
    Function("modulo", partial(_alike, "modulo", _remainder), (ANY, ANY)),
    Function("round", _round, (NUMBER, NUMBER)),
)
