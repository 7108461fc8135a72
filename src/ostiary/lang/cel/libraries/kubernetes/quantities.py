"""Resource quantities: `quantity('500m').isLessThan(quantity('1'))`."""

import re
from fractions import Fraction

from ostiary.lang.cel.declarations import Library
from ostiary.lang.cel.values import INT_MAX, INT_MIN, Opaque
from ostiary.model.errors import EvalError
from ostiary.model.quantity import parse_quantity

LIBRARY = Library()

_PARTS = re.compile(r"[-+]?0*([0-9]*)\.?([0-9]*)(.*)")
_NO_DIGITS = re.compile(r"[-+]?\.?(?![-+.0-9])")
_SUFFIXES = "KMGTPE"
_FRACTIONS = {"n": -9, "u": -6, "m": -3, "": 0}


class QuantityValue(Opaque, frozen=True):
    """`whole` is whether Kubernetes holds it as an integer, which depends on its spelling: `1000m` is not."""

    cel_name = "kubernetes.Quantity"
    amount: Fraction
    whole: bool

    def __eq__(self, other: object) -> bool:
        return isinstance(other, QuantityValue) and self.amount == other.amount

    def __ne__(self, other: object) -> bool:
        return not self == other


@LIBRARY.function("quantity")
def to_quantity(text: str) -> QuantityValue:
    parsed = parse_quantity(_with_digits(text))
    if parsed is None:
        raise EvalError(
            "quantities must match the regular expression '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'"
        )
    return QuantityValue(parsed.amount, _is_spelt_whole(text))


def _with_digits(text: str) -> str:
    """Kubernetes reads a quantity with no digits, such as `Mi`, as zero."""
    return "0" + text.lstrip("+-") if text and _NO_DIGITS.match(text) else text


def _is_spelt_whole(text: str) -> bool:
    parts = _PARTS.match(text)
    assert parts is not None
    digits, fraction, suffix = parts[1] or "0", parts[2], parts[3]
    if suffix.endswith("i"):
        return not fraction and len(digits) + 3 * (_SUFFIXES.index(suffix[0]) + 1) < 15
    if len(suffix) > 1:
        power = int(suffix[1:])
    else:
        power = _FRACTIONS[suffix] if suffix in _FRACTIONS else 3 * (_SUFFIXES.index(suffix.upper()) + 1)
    return len(digits + fraction) <= 18 and power >= len(fraction)


@LIBRARY.function("isQuantity")
def is_quantity(text: str) -> bool:
    return parse_quantity(_with_digits(text)) is not None


@LIBRARY.function("sign")
@LIBRARY.method("sign")
def sign(quantity: QuantityValue) -> int:
    return (quantity.amount > 0) - (quantity.amount < 0)


@LIBRARY.method("isInteger")
def is_integer(quantity: QuantityValue) -> bool:
    return quantity.whole and INT_MIN <= quantity.amount <= INT_MAX


@LIBRARY.method("asInteger")
def as_integer(quantity: QuantityValue) -> int:
    if not is_integer(quantity):
        raise EvalError("cannot convert value to integer")
    return int(quantity.amount)


@LIBRARY.method("asApproximateFloat")
def as_float(quantity: QuantityValue) -> float:
    try:
        return float(quantity.amount)
    except OverflowError:
        return sign(quantity) * float("inf")


@LIBRARY.method("add")
def add(left: QuantityValue, right: QuantityValue | int) -> QuantityValue:
    other = _as_quantity(right)
    whole = all(each.whole or not each.amount for each in (left, other))
    return QuantityValue(left.amount + other.amount, whole)


@LIBRARY.method("sub")
def subtract(left: QuantityValue, right: QuantityValue | int) -> QuantityValue:
    other = _as_quantity(right)
    return add(left, QuantityValue(-other.amount, other.whole))


def _as_quantity(value: QuantityValue | int) -> QuantityValue:
    return QuantityValue(Fraction(value), True) if isinstance(value, int) else value


@LIBRARY.method("isGreaterThan")
def is_greater(left: QuantityValue, right: QuantityValue) -> bool:
    return left.amount > right.amount


@LIBRARY.method("isLessThan")
def is_less(left: QuantityValue, right: QuantityValue) -> bool:
    return left.amount < right.amount


@LIBRARY.method("compareTo")
def compare_to(left: QuantityValue, right: QuantityValue) -> int:
    return is_greater(left, right) - is_less(left, right)
