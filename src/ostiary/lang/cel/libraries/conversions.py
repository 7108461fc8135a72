"""Types, and the conversions between them."""

import base64
import math
import re

from ostiary.lang.cel.declarations import CHARACTERS_PER_UNIT, Budget, Library
from ostiary.lang.cel.libraries.operators import signed, unsigned
from ostiary.lang.cel.values import (
    BUILT_IN_TYPES,
    INT_MAX,
    INT_MIN,
    UINT_MAX,
    Duration,
    Optional,
    Timestamp,
    Type,
    Uint,
    type_name,
)
from ostiary.model.duration import SECOND
from ostiary.model.errors import EvalError
from ostiary.model.values import Json

LIBRARY = Library()
LIBRARY.constants |= {
    name: Type(name)
    for name in (*BUILT_IN_TYPES.values(), *(kind.cel_name for kind in (Type, Optional, Timestamp, Duration)))
}

# Python's own parsers also take spaces, underscores and other scripts' digits.
_INTEGER = re.compile(r"([-+]?)0*([0-9]{1,20})")
_DOUBLE = re.compile(
    r"[-+]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf|infinity)|nan", re.I | re.A
)
_BOOLS = {
    **dict.fromkeys(("1", "t", "T", "true", "TRUE", "True"), True),
    **dict.fromkeys(("0", "f", "F", "false", "FALSE", "False"), False),
}


def cannot_convert(target: str) -> EvalError:
    return EvalError(f"type conversion error from 'string' to '{target}'")


@LIBRARY.function("dyn")
def dynamic(value: Json) -> Json:
    return value


@LIBRARY.function("type")
def type_of(value: Json) -> Type:
    return Type(type_name(value))


@LIBRARY.function("size")
@LIBRARY.method("size")
def size(value: str | bytes | list[Json] | dict[Json, Json]) -> int:
    return len(value)


@LIBRARY.function("int")
def to_int(value: str | int | float | Uint | Timestamp | Duration) -> int:
    if isinstance(value, str):
        found = _INTEGER.fullmatch(value)
        if found is None or not INT_MIN <= (number := int(found[1] + found[2])) <= INT_MAX:
            raise cannot_convert("int")
        return number
    if isinstance(value, Timestamp | Duration):
        return value.nanos // SECOND if isinstance(value, Timestamp) else value.nanos
    if isinstance(value, float) and not INT_MIN < value < INT_MAX:
        raise EvalError("integer overflow")
    return signed(int(value))


@LIBRARY.function("uint")
def to_uint(value: str | int | float | Uint) -> Uint:
    if isinstance(value, str):
        found = _INTEGER.fullmatch(value)
        if found is None or found[1] or int(found[2]) > UINT_MAX:
            raise cannot_convert("uint")
        return Uint(found[2])
    if not 0 <= value <= UINT_MAX:
        raise EvalError("unsigned integer overflow")
    return unsigned(int(value))


@LIBRARY.function("double")
def to_double(value: str | int | float | Uint) -> float:
    if isinstance(value, str) and (
        not _DOUBLE.fullmatch(value) or (math.isinf(float(value)) and "inf" not in value.lower())
    ):
        raise cannot_convert("double")
    return float(value)


@LIBRARY.function("bool")
def to_bool(value: str | bool) -> bool:
    if isinstance(value, bool):
        return value
    if value not in _BOOLS:
        raise cannot_convert("bool")
    return _BOOLS[value]


@LIBRARY.function("bytes")
def to_bytes(budget: Budget, value: str | bytes) -> bytes:
    budget.charge(len(value) // CHARACTERS_PER_UNIT)
    return value.encode(errors="replace") if isinstance(value, str) else value


@LIBRARY.function("string")
def to_string(value: str | int | Uint | bool | float | Timestamp | Duration) -> str:
    if type(value) is float:
        return _general_notation(value)
    return str(value).lower() if type(value) is bool else str(value)


@LIBRARY.function("string")
def bytes_to_string(budget: Budget, value: bytes) -> str:
    budget.charge(len(value) // CHARACTERS_PER_UNIT)
    try:
        return value.decode()
    except UnicodeError:
        raise EvalError("invalid UTF-8 in bytes, cannot convert to string") from None


@LIBRARY.function("base64.encode")
def encode_base64(budget: Budget, value: bytes) -> str:
    budget.charge(len(value) // CHARACTERS_PER_UNIT)
    return base64.b64encode(value).decode()


@LIBRARY.function("base64.decode")
def decode_base64(budget: Budget, text: str) -> bytes:
    """Like Go, skip line breaks. The padding may be left out, but not cut short."""
    budget.charge(len(text) // CHARACTERS_PER_UNIT)
    text = text.replace("\r", "").replace("\n", "")
    try:
        return base64.b64decode(text if "=" in text else text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        raise EvalError("illegal base64 data") from None


def _general_notation(value: float) -> str:
    """Go's `%g`: the fewest digits that give the value back, with an exponent from a million on."""
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "+Inf" if value > 0 else "-Inf"
    text = repr(value).removesuffix(".0")
    if abs(value) < 1e6 or "e" in text:
        return text
    digits = text.lstrip("-").replace(".", "").rstrip("0")
    return f"{value:.{len(digits) - 1}e}"
