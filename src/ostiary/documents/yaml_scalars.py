"""The value of an unquoted YAML scalar, as kubectl reads it.

PyYAML differs: to it `2024-01-01` is a date, `1:30` is 90 and `1e3` is a string.
"""

import re
from decimal import Decimal

from ostiary.model.values import Json

_WORDS: dict[str, Json] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON"), True),
    **dict.fromkeys(("n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF"), False),
}
_INTEGER = re.compile(r"[-+]?(?:(0[0-7]+)|0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|0|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_STRAY_UNDERSCORE = re.compile(r"(?<![0-9])_|_(?![0-9])")
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")
_INT64 = range(-(2**63), 2**63)
_INT64_OR_UINT64 = range(-(2**63), 2**64)


def plain_value(text: str) -> Json:
    """Resolve an unquoted scalar. Raises ValueError for the numbers that JSON lacks."""
    if text in _WORDS:
        return _WORDS[text]
    number = _number(text) if text[0] in "+-.0123456789" else None
    if number is None:
        return text
    if isinstance(number, int):
        return number if number in _INT64 else float(number)
    # kubectl passes through JSON, where a double is written in its fewest digits, and 1.0 as 1.
    if number.is_integer() and (whole := int(Decimal(repr(number)))) in _INT64:
        return whole
    return number


def number_as_key(text: str) -> str:
    """The key that an unquoted number becomes. Go writes one with a point or an exponent as a 32-bit float."""
    from ctypes import c_float

    number = _number(text)
    if not isinstance(number, float):
        return str(number)
    single = c_float(number).value
    spellings = (f"{single:.{places}e}" for places in range(9))
    shortest = next(each for each in spellings if c_float(float(each)).value == single)
    if "inf" in shortest:
        return shortest.replace("inf", ".inf")
    return f"{Decimal(shortest):f}" if -4 <= int(shortest.partition("e")[2]) < 6 else shortest


def _number(text: str) -> int | float | None:
    digits = text.replace("_", "")
    if text[0] == "." and _STRAY_UNDERSCORE.search(text):
        return None
    if found := _INTEGER.fullmatch(digits):
        whole = int(digits, 8 if found[1] else 0)
        if whole in _INT64_OR_UINT64:
            return whole
    if _FLOAT.fullmatch(digits):
        real = float(digits)
        return None if abs(real) == float("inf") else real
    if _NOT_FINITE.fullmatch(text):
        raise ValueError(f"{text} has no JSON form; quote it to make it a string")
    return None
