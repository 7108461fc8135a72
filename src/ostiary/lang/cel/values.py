"""CEL's values in Python.

JSON's types are Python's own: None, bool, int, float, str, list and dict; so are bytes. Types are always
told apart exactly, by `type(value)`. Generated code relies on the others having no length, no items and
no `get`, and on none equalling a string.
"""

import base64
import math
from datetime import datetime, timedelta
from typing import ClassVar

from msgspec import Struct

from ostiary.model.duration import SECOND
from ostiary.model.errors import EvalError
from ostiary.model.values import Json

INT_MIN, INT_MAX, UINT_MAX = -(2**63), 2**63 - 1, 2**64 - 1
EPOCH = datetime(1970, 1, 1)
ABSENT: Json = ...  # stands for no value where None means null

_FIRST_SECOND, _LAST_SECOND = -62_135_596_800, 253_402_300_799  # of the years 1 and 9999
_MAX_JSON_VALUES = 2_000_000


class Uint(int):
    __slots__ = ()


class Opaque(Struct, frozen=True):
    """A value that only its library's functions look into. Two are equal when their fields are."""

    cel_name: ClassVar[str]


class Type(Opaque, frozen=True):
    cel_name = "type"
    name: str


class Optional(Opaque, frozen=True):
    cel_name = "optional_type"
    value: Json = ABSENT


class Duration(Opaque, frozen=True, order=True):
    cel_name = "google.protobuf.Duration"
    nanos: int

    def __post_init__(self) -> None:
        if not INT_MIN <= self.nanos <= INT_MAX:
            raise EvalError("integer overflow")

    def __str__(self) -> str:
        seconds, nanos = divmod(abs(self.nanos), SECOND)
        return f"{'-' if self.nanos < 0 else ''}{seconds}{_fraction(nanos)}s"


class Timestamp(Opaque, frozen=True, order=True):
    cel_name = "google.protobuf.Timestamp"
    nanos: int  # since the epoch

    def __post_init__(self) -> None:
        if not _FIRST_SECOND <= self.nanos // SECOND <= _LAST_SECOND:
            raise EvalError("timestamp overflow")

    def __str__(self) -> str:
        return f"{self.in_utc().isoformat()}{_fraction(self.nanos % SECOND)}Z"

    def in_utc(self) -> datetime:
        return EPOCH + timedelta(seconds=self.nanos // SECOND)


class BoolKey(Struct, frozen=True, eq=False):
    """A bool as a map's key, of which there are just two. To a dict, `True` and `1` are the same key."""

    value: bool


NONE = Optional()
TRUE_KEY, FALSE_KEY = BoolKey(True), BoolKey(False)
NUMBERS = frozenset((int, Uint, float))
BUILT_IN_TYPES: dict[type, str] = {
    type(None): "null_type",
    bool: "bool",
    int: "int",
    Uint: "uint",
    float: "double",
    str: "string",
    bytes: "bytes",
    list: "list",
    dict: "map",
}


def kind_name(kind: type | None) -> str:
    """CEL's name for a class of values; None stands for any."""
    if kind is None:
        return "dyn"
    return BUILT_IN_TYPES.get(kind) or getattr(kind, "cel_name", kind.__name__)


def type_name(value: Json) -> str:
    return kind_name(type(value))


def map_keys(mapping: dict[Json, Json]) -> list[Json]:
    return [key.value if type(key) is BoolKey else key for key in mapping]


def to_json(value: Json) -> Json:
    """Convert to plain JSON, or raise EvalError. An optional with no value becomes null."""
    return _convert(value, [_MAX_JSON_VALUES])


def _convert(value: Json, remaining: list[int]) -> Json:
    """Parts are counted, since a small value that shares them can stand for a huge document."""
    kind = type(value)
    if kind is not dict and kind is not list:
        return _convert(value.value, remaining) if kind is Optional else _scalar_to_json(value)
    remaining[0] -= len(value)
    if remaining[0] < 0:
        raise EvalError(f"the value has more than {_MAX_JSON_VALUES:,} parts")
    if kind is list:
        return [_convert(item, remaining) for item in value]
    if any(type(key) is not str for key in value):
        raise EvalError("a map's keys must be strings for it to become JSON")
    return {key: _convert(item, remaining) for key, item in value.items()}


def _scalar_to_json(value: Json) -> Json:
    kind = type(value)
    if value is None or value is ABSENT:
        return None
    if kind in (str, bool, int):
        return value
    if kind is float and math.isfinite(value):
        # Go writes 3.0 as 3, and the API server refuses 3.0 for an integer field.
        return int(value) if value.is_integer() and INT_MIN < value < INT_MAX else value
    if kind is Uint:
        return int(value)
    if kind is bytes:
        return base64.b64encode(value).decode()
    if kind in (Timestamp, Duration):
        return str(value)
    raise EvalError(f"{value if kind is float else 'a value of type ' + kind_name(kind)} has no JSON form")


def _fraction(nanos: int) -> str:
    return f".{nanos:09}".rstrip("0") if nanos else ""
