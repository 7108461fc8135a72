"""Rego's values: JSON, sets, keys of any type, and undefined. All of them have one order."""

import json
from collections.abc import Hashable, Iterable
from decimal import Decimal
from typing import Any, Final, TypeAlias

from ostiary.model.values import Json

Number: TypeAlias = int | float

UNDEFINED: Final[Json] = object()


class Key:
    """Stands for a value other than a string where Python needs a hash. It keeps 1 and true apart."""

    __slots__ = ("_hash", "value")

    def __init__(self, value: Json) -> None:
        self.value = value
        self._hash = _digest(value)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Key) and same(self.value, other.value)


class RegoSet(dict[Hashable, Json]):
    """Maps each member's key to the member, so that `s[x]` reads as it does on an object."""

    __slots__ = ()


def _digest(value: Json) -> int:
    kind = value.__class__
    if kind is list:
        return hash(tuple(map(_digest, value)))
    if kind is dict:
        total = 0
        for key, item in value.items():
            total ^= hash((key, item if item.__class__ is str else _digest(item)))
        return total
    return hash(frozenset(value) if kind is RegoSet else value)


def key_of(value: Json) -> Hashable:
    return value if value.__class__ is str else Key(value)


def value_of(key: Json) -> Json:
    return key.value if key.__class__ is Key else key


def make_set(members: Iterable[Json]) -> RegoSet:
    return RegoSet({key_of(member): member for member in members})


def rank(value: Json) -> tuple[Any, ...]:
    """A sort key: null, booleans, numbers, strings, arrays, objects, sets."""
    kind = value.__class__
    if kind is str:
        return (3, value)
    if kind is int or kind is float:
        return (2, value)
    if kind is list:
        return (4, tuple(map(rank, value)))
    if kind is dict:
        return (5, tuple(sorted((_key_rank(key), rank(item)) for key, item in value.items())))
    if kind is RegoSet:
        return (6, tuple(sorted(map(_key_rank, value))))
    return (0,) if value is None else (1, value)


def _key_rank(key: Json) -> tuple[Any, ...]:
    return (3, key) if key.__class__ is str else rank(key.value)


def sorted_keys(collection: dict[Json, Json]) -> list[Json]:
    try:
        return sorted(collection)
    except TypeError:
        return sorted(collection, key=_key_rank)


def members(collection: list[Json] | dict[Json, Json]) -> list[Json]:
    """The items of an array, or in order the members of a set or the values of an object."""
    if isinstance(collection, list):
        return collection
    return [*map(collection.__getitem__, sorted_keys(collection) if len(collection) > 1 else collection)]


def same(left: Json, right: Json) -> bool:
    kind = left.__class__
    if kind is not right.__class__:
        return kind in (int, float) and right.__class__ in (int, float) and left == right
    if kind is list:
        return len(left) == len(right) and all(map(same, left, right))
    if kind is dict:
        return left.keys() == right.keys() and all(same(item, right[key]) for key, item in left.items())
    return bool(left.keys() == right.keys() if kind is RegoSet else left == right)


def from_decimal(number: Decimal) -> Number:
    return int(number) if number == number.to_integral_value() else float(number)


def to_json(value: Json) -> Json:
    """Turn sets into arrays, and keys into strings."""
    if isinstance(value, list | RegoSet):
        return [to_json(item) for item in members(value)]
    if isinstance(value, dict):
        return {
            key if isinstance(key, str) else _compact(to_json(key.value)): to_json(value[key])
            for key in sorted_keys(value)
        }
    return value


def _compact(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def show(value: Json) -> str:
    """Write a value as Rego source."""
    if isinstance(value, str):
        return quote(value)
    if isinstance(value, RegoSet):
        return "{" + ", ".join(map(show, members(value))) + "}" if value else "set()"
    if isinstance(value, dict):
        return (
            "{" + ", ".join(f"{show(value_of(key))}: {show(value[key])}" for key in sorted_keys(value)) + "}"
        )
    if isinstance(value, list):
        return "[" + ", ".join(map(show, value)) + "]"
    if isinstance(value, float):
        return format(Decimal(repr(value)).normalize(), "f")
    return "null" if value is None else repr(value).lower()


def quote(text: str) -> str:
    """As Go does."""
    text = text.replace("\\", "\\\\").replace('"', '\\"')
    return f'"{text if text.isprintable() else "".join(map(_escaped, text))}"'


def _escaped(character: str) -> str:
    if character.isprintable():
        return character
    code = ord(character)
    if 7 <= code <= 13:
        return "\\" + "abtnvfr"[code - 7]
    return f"\\x{code:02x}" if code < 0x80 else f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"
