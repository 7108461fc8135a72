"""Kubernetes resource quantities, such as `500m` and `1.5Gi`, held exactly."""

import math
import re
from fractions import Fraction
from functools import lru_cache
from typing import Literal, NamedTuple

Notation = Literal["decimal", "binary", "exponent"]

_SHAPE = re.compile(r"([-+]?)([0-9]*)(?:\.([0-9]*))?(?:([KMGTPE]i)|[eE]([-+]?[0-9]{1,3})|([numkMGTPE]?))")
_BINARY = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_SUFFIX_OF = {power: suffix for suffix, power in _DECIMAL.items()}
_NANO = 10**9
_BINARY_CAP = Fraction(2**63 - 1)
_MAX_LENGTH = 200


class Quantity(NamedTuple):
    """Compare and add `amount`s; the notation only shapes the text."""

    amount: Fraction
    notation: Notation = "decimal"

    def __str__(self) -> str:
        """The canonical form: no fraction, and the largest suffix that loses nothing."""
        if self.amount == 0:
            return "0"
        if self.notation == "binary" and self.amount.denominator == 1 and abs(self.amount) >= 1024:
            whole, step = self.amount.numerator, 0
            while whole % 1024 == 0 and step < len(_BINARY) - 1:
                whole, step = whole // 1024, step + 1
            return f"{whole}{_BINARY[step]}"
        whole, power = _nanos(self.amount), -9
        while whole % 1000 == 0:
            whole, power = whole // 1000, power + 3
        if power and (self.notation == "exponent" or power not in _SUFFIX_OF):
            return f"{whole}e{power}"
        return f"{whole}{_SUFFIX_OF[power]}"


def parse_quantity(text: str) -> Quantity | None:
    """Parse a quantity, or return None when the text is not one."""
    return _parse(text) if len(text) <= _MAX_LENGTH else None


@lru_cache(maxsize=2048)
def _parse(text: str) -> Quantity | None:
    found = _SHAPE.fullmatch(text)
    if found is None or not (found[2] or found[3]):
        return None
    sign, whole, fraction, binary, exponent, decimal = found.groups(default="")
    amount = Fraction(int(sign + whole + fraction), 10 ** len(fraction))
    notation: Notation = "binary" if binary else "exponent" if exponent else "decimal"
    if binary:
        amount = max(-_BINARY_CAP, min(_BINARY_CAP, amount * (1 << 10 * _BINARY.index(binary))))
    else:
        amount *= Fraction(10) ** (int(exponent) if exponent else _DECIMAL[decimal])
    return Quantity(Fraction(_nanos(amount), _NANO), notation)


def _nanos(amount: Fraction) -> int:
    """Kubernetes rounds away from zero, so that asking for a little never yields nothing."""
    magnitude = math.ceil(abs(amount) * _NANO)
    return magnitude if amount >= 0 else -magnitude
