"""Arithmetic on numbers, quantities and durations. A string is a quantity if it can be: `5m` is 0.005."""

import math
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Decimal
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
        return _Operand("number", Fraction(value))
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


def _alike(name: str, combine: Callable[[Fraction, Fraction], Fraction], first: Json, second: Json) -> Json:
    left, right = _read(name, first), _read(name, second)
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
    subject, factor = (right, first) if left.unit == "number" else (left, second)
    if subject.unit == "duration":
        return _in_seconds("multiply", subject, lambda seconds: seconds * factor)
    exact = _as_written(factor) if subject.unit == "quantity" else Fraction(factor)
    return _write("multiply", subject, subject.amount * exact)


def _as_written(number: float) -> Fraction:
    """Beside a quantity, 0.1 is a tenth; elsewhere it is a double, as in Kyverno."""
    return Fraction(repr(number))


def _in_seconds(name: str, duration: _Operand, change: Callable[[float], float]) -> Json:
    nanoseconds = change(float(duration.amount / SECOND)) * SECOND
    return _write(name, duration, Fraction(max(-_LARGEST, min(nanoseconds, _LARGEST))))


def _divide(first: Json, second: Json) -> Json:
    left, right = _read("divide", first), _read("divide", second)
    if right.unit not in ("number", left.unit):
        raise misuse("divide", "Types mismatch")
    if right.amount == 0:
        raise misuse("divide", "Zero divisor passed")
    if left.unit == right.unit:
        scale = SECOND if left.unit == "duration" else 1
        ratio = Fraction(float(left.amount / scale)) / Fraction(float(right.amount / scale))
        return _write("divide", _Operand("number", ratio), ratio)
    if left.unit == "duration":
        return _in_seconds("divide", left, lambda seconds: seconds / second)
    divisor = _as_written(second)  # The quotient is cut to the precision of the finer operand.
    scale = max(_scale(first, left.amount), _scale(second, divisor))
    return _write("divide", left, Fraction(math.trunc(left.amount / divisor * scale), scale))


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
    shift = 10.0 ** min(places, 20)
    if abs(number) >= 2**53:
        return number
    return whole_if_possible(float(Decimal(number * shift).to_integral_value(ROUND_HALF_UP)) / shift)


FUNCTIONS = (
    Function("add", _add, (ANY, ANY)),
    Function("sum", _sum, (ARRAY,)),
    Function("subtract", partial(_alike, "subtract", Fraction.__sub__), (ANY, ANY)),
    Function("multiply", _multiply, (ANY, ANY)),
    Function("divide", _divide, (ANY, ANY)),
    Function("modulo", partial(_alike, "modulo", _remainder), (ANY, ANY)),
    Function("round", _round, (NUMBER, NUMBER)),
)
