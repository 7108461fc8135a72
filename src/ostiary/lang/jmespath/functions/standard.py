"""The functions of the JMESPath specification, but for `sum`, which Kyverno extends."""

import math
import re
from collections.abc import Callable
from functools import partial

from ostiary.lang.jmespath.functions.signature import (
    ANY,
    ARRAY,
    EXPRESSION,
    NUMBER,
    OBJECT,
    STRING,
    Function,
    misuse,
)
from ostiary.lang.jmespath.values import CHARACTERS_PER_UNIT, as_text, whole_if_possible
from ostiary.lang.scope import Context
from ostiary.model.values import Json, JsonObject, equal

_DIGITS = "[0-9]++(?:_[0-9]++)*+"
_NUMERAL = re.compile(rf"[-+]?(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][-+]?{_DIGITS})?")
_HEX_NUMERAL = re.compile(
    r"[-+]?0x(?:[0-9a-f]{1,32}(?:\.[0-9a-f]*)?|\.[0-9a-f]+)p[-+]?[0-9]{1,2}", re.IGNORECASE
)
_TYPES = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}

Key = Callable[[Json], Json]


def to_number(value: Json) -> float | None:
    if isinstance(value, str) and _NUMERAL.fullmatch(value) and math.isfinite(number := float(value)):
        return whole_if_possible(number)
    if isinstance(value, str) and _HEX_NUMERAL.fullmatch(value):
        return whole_if_possible(float.fromhex(value))
    return value if type(value) in NUMBER else None


def _ordered(name: str, keys: list[Json]) -> list[Json]:
    kinds = set(map(type, keys))
    if not (kinds <= NUMBER or kinds <= STRING):
        raise misuse(name, "the values must be all numbers or all strings")
    return keys


def _average(items: list[Json]) -> float | None:
    if not set(map(type, items)) <= NUMBER:
        raise misuse("avg", "the values must be numbers")
    return whole_if_possible(sum(items) / len(items)) if items else None


def _contains(subject: Json, wanted: Json) -> bool:
    if wanted.__class__ is str:
        return wanted in subject
    return subject.__class__ is list and any(equal(item, wanted) for item in subject)


def _join(context: Context, separator: str, items: list[Json]) -> str:
    if not set(map(type, items)) <= STRING:
        raise misuse("join", "the values must be strings")
    context.charge((len(separator) * len(items) + sum(map(len, items))) // CHARACTERS_PER_UNIT)
    return separator.join(items)


def _extreme(name: str, choose: Callable[..., Json], items: list[Json]) -> Json:
    return choose(_ordered(name, items), default=None)


def _sort_by(context: Context, items: list[Json], key: Key) -> list[Json]:
    if len(items) < 2:  # Kyverno does not look at the key of a lone item.
        return items
    keys = _ordered("sort_by", _map(context, key, items))
    return [items[at] for at in sorted(range(len(items)), key=keys.__getitem__)]


def _extreme_by(
    name: str, choose: Callable[..., Json], context: Context, items: list[Json], key: Key
) -> Json:
    if len(items) < 2:
        return items[0] if items else None
    keys = _ordered(name, _map(context, key, items))
    return items[keys.index(choose(keys))]


def _map(context: Context, each: Key, items: list[Json]) -> list[Json]:
    context.charge(len(items))
    return list(map(each, items))


def _merge(*objects: JsonObject) -> JsonObject:
    return {key: value for merged in objects for key, value in merged.items()}


def _not_null(*values: Json) -> Json:
    return next((value for value in values if value is not None), None)


FUNCTIONS = (
    Function("abs", abs, (NUMBER,)),
    Function("avg", _average, (ARRAY,)),
    Function("ceil", math.ceil, (NUMBER,)),
    Function("contains", _contains, (ARRAY | STRING, ANY)),
    Function("ends_with", str.endswith, (STRING, STRING)),
    Function("floor", math.floor, (NUMBER,)),
    Function("join", _join, (STRING, ARRAY), contextual=True),
    Function("keys", list, (OBJECT,)),
    Function("length", len, (STRING | ARRAY | OBJECT,)),
    Function("map", _map, (EXPRESSION, ARRAY), contextual=True),
    Function("max", partial(_extreme, "max", max), (ARRAY,)),
    Function("max_by", partial(_extreme_by, "max_by", max), (ARRAY, EXPRESSION), contextual=True),
    Function("merge", _merge, (OBJECT,), variadic=True),
    Function("min", partial(_extreme, "min", min), (ARRAY,)),
    Function("min_by", partial(_extreme_by, "min_by", min), (ARRAY, EXPRESSION), contextual=True),
    Function("not_null", _not_null, (ANY,), variadic=True),
    Function("reverse", lambda subject: subject[::-1], (ARRAY | STRING,)),
    Function("sort", lambda items: sorted(_ordered("sort", items)), (ARRAY,)),
    Function("sort_by", _sort_by, (ARRAY, EXPRESSION), contextual=True),
    Function("starts_with", str.startswith, (STRING, STRING)),
    Function("to_array", lambda value: value if isinstance(value, list) else [value], (ANY,)),
    Function("to_number", to_number, (ANY,)),
    Function("to_string", as_text, (ANY,), contextual=True),
    Function("type", lambda value: _TYPES.get(type(value), "null"), (ANY,)),
    Function("values", lambda subject: list(subject.values()), (OBJECT,)),
)
