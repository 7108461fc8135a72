"""Reading, merging and filtering objects."""

from collections.abc import Hashable
from functools import reduce
from itertools import count
from typing import TypeAlias

from ostiary.lang.rego.builtins.collections import Items, members_of_type
from ostiary.lang.rego.builtins.registry import Table
from ostiary.lang.rego.runtime import item_at
from ostiary.lang.rego.values import UNDEFINED, RegoSet, key_of, members, same, value_of
from ostiary.model.patch import apply_patch, escape_token, split_pointer
from ostiary.model.values import Json

Fields: TypeAlias = dict[Hashable, Json]


def _get(fields: Fields, key: Json, default: Json) -> Json:
    """An array is a path, and an empty one leads to the object itself."""
    if key.__class__ is not list:
        return fields.get(key_of(key), default)
    found = reduce(item_at, key, fields)
    return default if found is UNDEFINED else found


def _keys(fields: Fields) -> RegoSet:
    return RegoSet({key: value_of(key) for key in fields})


def _key_set(keys: Items | Fields) -> set[Hashable]:
    return set(map(key_of, keys)) if isinstance(keys, list) else set(keys)


def _remove(fields: Fields, keys: Items | Fields) -> Fields:
    unwanted = _key_set(keys)
    return {key: value for key, value in fields.items() if key not in unwanted}


def _filter(fields: Fields, keys: Items | Fields) -> Fields:
    wanted = _key_set(keys)
    return {key: value for key, value in fields.items() if key in wanted}


def _union(left: Fields, right: Fields) -> Fields:
    both = {
        key: _union(left[key], value)
        for key, value in right.items()
        if value.__class__ is dict and left.get(key).__class__ is dict
    }
    return left | right | both


def _union_n(objects: list[Json]) -> Fields:
    return reduce(_union, members_of_type(objects, dict), {})


def _is_subset(whole: Items | Fields, part: Items | Fields) -> Json:
    if isinstance(part, RegoSet) and isinstance(whole, list | RegoSet):
        return part.keys() <= _key_set(whole)
    if whole.__class__ is not part.__class__:
        return UNDEFINED
    if isinstance(whole, list) or isinstance(part, list):
        run = members(part)
        return any(same(members(whole)[at : at + len(run)], run) for at in range(len(whole) - len(run) + 1))
    return all(key in whole and _holds(whole[key], value) for key, value in part.items())


def _holds(whole: Json, part: Json) -> bool:
    nested = whole.__class__ is part.__class__ and isinstance(part, list | dict)
    return bool(_is_subset(whole, part)) if nested else same(whole, part)


def _tokens(path: Json) -> list[Json]:
    if isinstance(path, list):
        return path
    if not isinstance(path, str):
        raise TypeError
    return split_pointer(path if path == "" or path.startswith("/") else f"/{path}")


def _pruned(value: Json, paths: list[list[Json]], keep: bool) -> Json:
    """Keep only what the paths lead to, or all but that. UNDEFINED is nothing."""
    if [] in paths:
        return value if keep else UNDEFINED
    if not paths:
        return UNDEFINED if keep else value
    if not isinstance(value, list | dict):
        return value
    # In these paths an index is a string; OPA's number selects no item.
    pairs = zip(map(str, count()), value, strict=False) if isinstance(value, list) else value.items()
    pruned = {
        key: _pruned(item, [path[1:] for path in paths if key_of(path[0]) == key], keep)
        for key, item in pairs
    }
    left = {key: item for key, item in pruned.items() if item is not UNDEFINED}
    return list(left.values()) if isinstance(value, list) else value.__class__(left)


def _token_lists(paths: Items) -> list[list[Json]]:
    return [tokens for tokens in map(_tokens, members(paths)) if tokens]


def _json_filter(fields: Fields, paths: Items) -> Json:
    found = _pruned(fields, _token_lists(paths), keep=True)
    return {} if found is UNDEFINED else found


def _json_remove(fields: Fields, paths: Items) -> Json:
    found = _pruned(fields, _token_lists(paths), keep=False)
    return {} if found is UNDEFINED else found


def _json_patch(document: Json, operations: list[Json]) -> Json:
    def pointer(path: Json) -> str:
        return "".join(f"/{escape_token(str(token))}" for token in _tokens(path))

    standard = [
        each | {field: pointer(each[field]) for field in ("path", "from") if field in each}
        for each in members_of_type(operations, dict)
    ]
    return apply_patch(document, standard)


CHEAP: Table = {"object.get": _get}
FUNCTIONS: Table = {
    "object.keys": _keys,
    "object.remove": _remove,
    "object.filter": _filter,
    "object.union": _union,
    "object.union_n": _union_n,
    "object.subset": _is_subset,
    "json.filter": _json_filter,
    "json.remove": _json_remove,
    "json.patch": _json_patch,
}
