"""The math extension."""

import math
from collections.abc import Callable
from functools import cmp_to_key
from operator import and_, or_, xor

from ostiary.lang.cel.comparison import compare
from ostiary.lang.cel.declarations import Budget, Library
from ostiary.lang.cel.libraries.operators import signed
from ostiary.lang.cel.values import INT_MAX, NUMBERS, UINT_MAX, Uint
from ostiary.model.errors import EvalError
from ostiary.model.values import Json

LIBRARY = Library()

Number = int | float | Uint


@LIBRARY.function("math.greatest")
def greatest(budget: Budget, first: Number | list[Json], *rest: Json) -> Json:
    return _extreme(budget, max, first, rest)


@LIBRARY.function("math.least")
def least(budget: Budget, first: Number | list[Json], *rest: Json) -> Json:
    return _extreme(budget, min, first, rest)


def _extreme(budget: Budget, choose: Callable[..., Json], first: Json, rest: tuple[Json, ...]) -> Json:
    numbers = first if type(first) is list and not rest else [first, *rest]
    budget.charge(len(numbers))
    if not numbers:
        raise EvalError(f"math.@{choose.__name__}(list) argument must not be empty")
    if not NUMBERS.issuperset(map(type, numbers)):
        raise EvalError(f"no such overload: math.@{choose.__name__}")
    return choose(numbers, key=cmp_to_key(compare))


def _whole(rounding: Callable[[float], int], value: float) -> float:
    return math.copysign(rounding(value), value) if math.isfinite(value) else value


@LIBRARY.function("math.ceil")
def ceiling(value: float) -> float:
    return _whole(math.ceil, value)


@LIBRARY.function("math.floor")
def floor(value: float) -> float:
    return _whole(math.floor, value)


@LIBRARY.function("math.trunc")
def truncate(value: float) -> float:
    return _whole(math.trunc, value)


@LIBRARY.function("math.round")
def nearest(value: float) -> float:
    """Halves go away from zero; Python's `round` takes them to the even side."""
    whole = truncate(value)
    return whole + math.copysign(1, value) if abs(value - whole) >= 0.5 else whole


@LIBRARY.function("math.abs")
def absolute(value: Number) -> Json:
    return signed(abs(value)) if type(value) is int else type(value)(abs(value))


@LIBRARY.function("math.sign")
def sign(value: Number) -> Json:
    return value if math.isnan(value) else type(value)((value > 0) - (value < 0))


@LIBRARY.function("math.sqrt")
def square_root(value: Number) -> float:
    return math.nan if value < 0 else math.sqrt(value)


@LIBRARY.function("math.isNaN")
def is_nan(value: float) -> bool:
    return math.isnan(value)


@LIBRARY.function("math.isInf")
def is_infinite(value: float) -> bool:
    return math.isinf(value)


@LIBRARY.function("math.isFinite")
def is_finite(value: float) -> bool:
    return math.isfinite(value)


def _declare_bitwise(name: str, combine: Callable[[int, int], int]) -> None:
    @LIBRARY.function(name)
    def of_ints(left: int, right: int) -> int:
        return combine(left, right)

    @LIBRARY.function(name)
    def of_uints(left: Uint, right: Uint) -> Uint:
        return Uint(combine(left, right))


_declare_bitwise("math.bitAnd", and_)
_declare_bitwise("math.bitOr", or_)
_declare_bitwise("math.bitXor", xor)


@LIBRARY.function("math.bitNot")
def invert(value: int | Uint) -> Json:
    return _low_bits(~value, like=value)


@LIBRARY.function("math.bitShiftLeft")
def shift_left(value: int | Uint, places: int) -> Json:
    return _low_bits(value << _shift("math.bitShiftLeft", places), like=value)


@LIBRARY.function("math.bitShiftRight")
def shift_right(value: int | Uint, places: int) -> Json:
    """Zeros come in from the left, whatever the sign."""
    return _low_bits((value & UINT_MAX) >> _shift("math.bitShiftRight", places), like=value)


def _shift(name: str, places: int) -> int:
    if places < 0:
        raise EvalError(f"{name}() negative offset: {places}")
    return min(places, 64)


def _low_bits(bits: int, like: int) -> int:
    bits &= UINT_MAX
    if type(like) is Uint:
        return Uint(bits)
    return bits - 2**64 if bits > INT_MAX else bits
