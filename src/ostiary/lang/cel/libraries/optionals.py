"""Optional values. `or`, `orValue`, `optMap` and `optFlatMap` are lazy, and so are terms of their own."""

from ostiary.lang.cel.declarations import Library
from ostiary.lang.cel.values import ABSENT, NONE, Duration, Optional, Timestamp
from ostiary.model.duration import SECOND
from ostiary.model.errors import EvalError
from ostiary.model.values import Json

LIBRARY = Library()

_ZERO_TIMES = (Duration(0), Timestamp(-62_135_596_800 * SECOND))


@LIBRARY.function("optional.of")
def of(value: Json) -> Optional:
    return Optional(value)


@LIBRARY.function("optional.ofNonZeroValue")
def of_non_zero(value: Json) -> Optional:
    return Optional(value) if value and value not in _ZERO_TIMES else NONE


@LIBRARY.function("optional.none")
def none() -> Optional:
    return NONE


@LIBRARY.method("hasValue")
def has_value(optional: Optional) -> bool:
    return optional.value is not ABSENT


@LIBRARY.method("value")
def value_of(optional: Optional) -> Json:
    if optional.value is ABSENT:
        raise EvalError("optional.none() dereference")
    return optional.value


@LIBRARY.method("first")
def first(items: list[Json]) -> Optional:
    return Optional(items[0]) if items else NONE


@LIBRARY.method("last")
def last(items: list[Json]) -> Optional:
    return Optional(items[-1]) if items else NONE


@LIBRARY.function("optional.unwrap")
@LIBRARY.method("unwrapOpt")
def unwrap_all(items: list[Json]) -> list[Json]:
    if any(type(item) is not Optional for item in items):
        raise EvalError("no such overload: the list holds a value that is not optional")
    return [item.value for item in items if item.value is not ABSENT]
