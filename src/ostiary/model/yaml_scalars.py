"""The value of an unquoted YAML scalar, as kubectl reads it.

PyYAML differs: to it `2024-01-01` is a date, `1:30` is 90 and `1e3` is a string.
"""

import re

from ostiary.model.values import Json

_WORDS: dict[str, Json] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON"), True),
    **dict.fromkeys(("n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF"), False),
}
_INTEGER = re.compile(r"[-+]?(?:(0[0-7]+)|0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|0|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")
_INT64 = range(-(2**63), 2**63)


def plain_value(text: str) -> Json:
    """Resolve an unquoted scalar. Raises ValueError for the numbers that JSON lacks."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    digits = text.replace("_", "")
    if found := _INTEGER.fullmatch(digits):
        number = int(digits, 8 if found[1] else 0)
        if number in _INT64:
            return number
    if _FLOAT.fullmatch(digits):
        real = float(digits)
        if abs(real) == float("inf"):
            return text
        # kubectl passes through JSON, where 1.0 is written 1.
        return int(real) if real.is_integer() and int(real) in _INT64 else real
    if _NOT_FINITE.fullmatch(text):
        raise ValueError(f"{text} has no JSON form; quote it to make it a string")
    return text
