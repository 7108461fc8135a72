"""The operators. Integers have 64 bits, and overflow is an error."""

import math

from ostiary.lang.cel.access import find
from ostiary.lang.cel.comparison import among, compare, equal
from ostiary.lang.cel.declarations import CHARACTERS_PER_UNIT, Budget, Library
from ostiary.lang.cel.values import ABSENT, INT_MAX, INT_MIN, UINT_MAX, Duration, Timestamp, Uint
from ostiary.model.errors import EvalError
from ostiary.model.values import Json

LIBRARY = Library()
operator = LIBRARY.function

Ordered = int | float | str | Uint | bool | bytes | Timestamp | Duration
_ITEMS_PER_UNIT = 16  # of a list that is copied, or searched for a string


def signed(value: int) -> int:
    if INT_MIN <= value <= INT_MAX:
        return value
    raise EvalError("integer overflow")


def unsigned(value: int) -> Uint:
    if 0 <= value <= UINT_MAX:
        return Uint(value)
    raise EvalError("unsigned integer overflow")


@operator("!")
def invert(value: bool) -> bool:
    return not value


@operator("==")
def is_equal(budget: Budget, left: Json, right: Json) -> bool:
    return equal(budget, left, right)


@operator("!=")
def differs(budget: Budget, left: Json, right: Json) -> bool:
    return not equal(budget, left, right)


@operator("<")
def less(left: Ordered, right: Ordered) -> bool:
    return compare(left, right) < 0


@operator("<=")
def at_most(left: Ordered, right: Ordered) -> bool:
    return compare(left, right) <= 0


@operator(">")
def greater(left: Ordered, right: Ordered) -> bool:
    return compare(left, right) > 0


@operator(">=")
def at_least(left: Ordered, right: Ordered) -> bool:
    return compare(left, right) >= 0


@operator("in")
def in_list(budget: Budget, value: Json, items: list[Json]) -> bool:
    if len(items) >= _ITEMS_PER_UNIT:
        budget.charge(len(items) // _ITEMS_PER_UNIT if type(value) is str else len(items))
    return value in items if type(value) is str else among(budget, value, items)


@operator("in")
def in_map(key: Json, mapping: dict[Json, Json]) -> bool:
    return key in mapping if type(key) is str else find(mapping, key, True) is not ABSENT


@operator("+")
def add_strings(budget: Budget, left: str, right: str) -> str:
    if (size := len(left) + len(right)) > CHARACTERS_PER_UNIT:
        budget.charge(size // CHARACTERS_PER_UNIT)
    return left + right


@operator("+")
def add_lists(budget: Budget, left: list[Json], right: list[Json]) -> list[Json]:
    if (size := len(left) + len(right)) > _ITEMS_PER_UNIT:
        budget.charge(size // _ITEMS_PER_UNIT)
    return left + right


@operator("+")
def add_ints(left: int, right: int) -> int:
    return signed(left + right)


@operator("+")
def add_doubles(left: float, right: float) -> float:
    return left + right


@operator("+")
def add_uints(left: Uint, right: Uint) -> Uint:
    return unsigned(left + right)


@operator("+")
def add_bytes(budget: Budget, left: bytes, right: bytes) -> bytes:
    budget.charge((len(left) + len(right)) // CHARACTERS_PER_UNIT)
    return left + right


@operator("+")
def add_durations(left: Duration, right: Duration) -> Duration:
    return Duration(left.nanos + right.nanos)


@operator("+")
def later(time: Timestamp, span: Duration) -> Timestamp:
    return Timestamp(time.nanos + span.nanos)


@operator("+")
def later_reversed(span: Duration, time: Timestamp) -> Timestamp:
    return later(time, span)


@operator("-")
def negate_int(value: int) -> int:
    return signed(-value)


@operator("-")
def negate_double(value: float) -> float:
    return -value


@operator("-")
def subtract_ints(left: int, right: int) -> int:
    return signed(left - right)


@operator("-")
def subtract_doubles(left: float, right: float) -> float:
    return left - right


@operator("-")
def time_between(left: Timestamp, right: Timestamp) -> Duration:
    return Duration(left.nanos - right.nanos)


@operator("-")
def earlier(time: Timestamp, span: Duration) -> Timestamp:
    return Timestamp(time.nanos - span.nanos)


@operator("-")
def subtract_durations(left: Duration, right: Duration) -> Duration:
    return Duration(left.nanos - right.nanos)


@operator("-")
def subtract_uints(left: Uint, right: Uint) -> Uint:
    return unsigned(left - right)


@operator("*")
def multiply_ints(left: int, right: int) -> int:
    return signed(left * right)


@operator("*")
def multiply_doubles(left: float, right: float) -> float:
    return left * right


@operator("*")
def multiply_uints(left: Uint, right: Uint) -> Uint:
    return unsigned(left * right)


@operator("/")
def divide_ints(left: int, right: int) -> int:
    return signed(toward_zero(left, right))


@operator("/")
def divide_doubles(left: float, right: float) -> float:
    return left / right if right else left * math.copysign(math.inf, right)


@operator("/")
def divide_uints(left: Uint, right: Uint) -> Uint:
    return Uint(toward_zero(left, right))


@operator("%")
def remainder_of_ints(left: int, right: int) -> int:
    if right == 0:
        raise EvalError("modulus by zero")
    return left - right * divide_ints(left, right)


@operator("%")
def remainder_of_uints(left: Uint, right: Uint) -> Uint:
    if right == 0:
        raise EvalError("modulus by zero")
    return Uint(left % right)


def toward_zero(left: int, right: int) -> int:
    """Divide; Python's `//` rounds down."""
    if right == 0:
        raise EvalError("division by zero")
    quotient = abs(left) // abs(right)
    return quotient if (left < 0) == (right < 0) else -quotient
