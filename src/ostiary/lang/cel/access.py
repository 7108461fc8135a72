"""Reads and builds lists and maps."""

import re
from collections.abc import Iterable

from msgspec import Struct

from ostiary.lang.cel.values import (
    ABSENT,
    FALSE_KEY,
    NONE,
    NUMBERS,
    TRUE_KEY,
    Optional,
    Uint,
    map_keys,
    type_name,
)
from ostiary.lang.scope import Context
from ostiary.model.errors import EvalError
from ostiary.model.values import Json

_ESCAPES = {"__underscores__": "__", "__dot__": ".", "__dash__": "-", "__slash__": "/"}
_ESCAPE = re.compile("|".join(_ESCAPES))
_ESCAPED_WORD = re.compile(
    "__(true|false|null|in|as|break|const|continue|else|for|function|if|import|let|loop|package|namespace"
    "|return|var|void|while)__"
)


class EscapedField(Struct, frozen=True):
    """A field such as `__namespace__`. A key that is really spelt so comes first."""

    written: str
    meant: str

    def __str__(self) -> str:
        return self.meant


def unescape(field: str) -> str:
    """Undo Kubernetes' escapes for field names that are not identifiers."""
    if "__" not in field:
        return field
    word = _ESCAPED_WORD.fullmatch(field)
    return word[1] if word else _ESCAPE.sub(lambda found: _ESCAPES[found[0]], field)


def find(container: Json, key: Json, strict: bool) -> Json:
    """Give the value under a key, or ABSENT. Unless `strict`, null and scalars count as having no keys."""
    kind, key_kind = type(container), type(key)
    if kind is dict:
        if key_kind is str or key_kind in NUMBERS:
            return container.get(key, ABSENT)
        if key_kind is bool:
            return container.get(TRUE_KEY if key else FALSE_KEY, ABSENT)
        if key_kind is EscapedField:
            return container.get(key.written, container.get(key.meant, ABSENT))
        return ABSENT
    if kind is list:
        if key_kind not in NUMBERS:
            name = "string" if key_kind is EscapedField else type_name(key)
            raise EvalError(f"unsupported index type '{name}' in list")
        if key_kind is float and not key.is_integer():
            raise EvalError(f"unsupported index value {key} in list")
        return container[int(key)] if 0 <= key < len(container) else ABSENT
    if kind is Optional:
        return ABSENT if container.value is ABSENT else find(container.value, key, strict)
    if strict:
        raise _no_such_key(key)
    return ABSENT


def select(container: Json, key: Json, strict: bool) -> Json:
    """`container.key` and `container[key]`. On an optional, the result is optional too."""
    found = find(container, key, strict)
    if type(container) is Optional:
        return optional(found)
    if found is ABSENT:
        raise EvalError(f"index out of bounds: {key}") if container.__class__ is list else _no_such_key(key)
    return found


def optional(found: Json) -> Optional:
    return NONE if found is ABSENT else Optional(found)


def unwrap(value: Json, default: Json) -> Json:
    """An optional's value, or the default. As in cel-go, a value that is not optional stands for itself."""
    if type(value) is not Optional:
        return value
    return default if value.value is ABSENT else value.value


def loop_items(context: Context, container: Json, cost: int, free: int) -> Iterable[Json]:
    """Give a list's items or a map's keys. Unless there are at most `free`, pay `cost` for each."""
    kind = type(container)
    if kind is not list and kind is not dict:
        go_name = type_name(container).removesuffix("_type").rpartition(".")[2].capitalize()
        raise EvalError(f"got 'types.{go_name}', expected iterable type")
    if len(container) > free:
        context.charge(len(container) * cost)
    has_bool_keys = kind is dict and (TRUE_KEY in container or FALSE_KEY in container)
    items: Iterable[Json] = map_keys(container) if has_bool_keys else container
    return items


def loop_pairs(context: Context, container: Json, cost: int, free: int) -> Iterable[tuple[Json, Json]]:
    """Like `loop_items`, with each index or key beside its value."""
    items = loop_items(context, container, cost, free)
    return enumerate(items) if container.__class__ is list else zip(items, container.values(), strict=True)


def build_map(pairs: Iterable[Iterable[Json]]) -> dict[Json, Json]:
    built: dict[Json, Json] = {}
    for key, value in pairs:
        if type(key) not in (str, int, Uint, bool):
            raise EvalError(f"unsupported key type: {type_name(key)}")
        stored = (TRUE_KEY if key else FALSE_KEY) if type(key) is bool else key
        if stored in built:
            raise EvalError(f"insert failed: key {key} already exists")
        built[stored] = value
    return built


def _no_such_key(key: Json) -> EvalError:
    shown = "null" if key is None else str(key).lower() if type(key) is bool else key
    return EvalError(f"no such key: {shown}")
