"""The directives of a strategic merge patch that are about an object's keys and lists, as Kubernetes defines them."""

from collections.abc import Collection

import orjson

from ostiary.model.errors import EvalError
from ostiary.model.merge_keys import Shape
from ostiary.model.values import Json, JsonObject, describe_type, dig

RETAIN, DELETE, ORDER = "$retainKeys", "$deleteFromPrimitiveList", "$setElementOrder"


def is_directive(key: str) -> bool:
    return key.partition("/")[0] in (RETAIN, DELETE, ORDER)


def fault_of(key: str, value: Json) -> str:
    """What is wrong with a directive, if anything."""
    name, _, field = key.partition("/")
    if bool(field) == (name == RETAIN):
        return f"is written {name}" + ("" if name == RETAIN else "/FIELD")
    return "" if isinstance(value, list) else f"must be a list, not {describe_type(value)}"


def pruned(current: JsonObject, directives: JsonObject, written: Collection[str]) -> JsonObject:
    """Before the merge, drop the keys and items that are to go. `written` are the fields that the patch sets."""
    for key, listed in directives.items():
        if fault := fault_of(key, listed):
            raise EvalError(f"{key} {fault}")
        name, _, field = key.partition("/")
        if name == RETAIN:
            if lacking := [each for each in written if each not in listed]:
                raise EvalError(f'the patch sets "{lacking[0]}", which is not in its {RETAIN}')
            current = {each: value for each, value in current.items() if each in listed}
        elif name == DELETE and isinstance(current.get(field), list):
            unwanted = set(map(_identity, listed))
            current = current | {field: [each for each in current[field] if _identity(each) not in unwanted]}
    return current


def ordered(merged: JsonObject, directives: JsonObject, before: JsonObject, shape: Shape) -> JsonObject:
    """After the merge, put the lists in the orders given."""
    for key, listed in directives.items():
        name, _, field = key.partition("/")
        if name == ORDER and listed and isinstance(merged.get(field), list):
            items = _in_order(merged[field], listed, before.get(field) or (), shape.field(field).patch_key)
            merged = merged | {field: items}
    return merged


def _in_order(items: list[Json], order: list[Json], before: Collection[Json], key: str) -> list[Json]:
    """An item that the order leaves out stays ahead of the next ordered item, if it was ahead of it before."""
    key = key or (next(iter(order[0]), "") if isinstance(order[0], dict) else "")

    def name_of(item: Json) -> bytes:
        return _identity(dig(item, key) if key else item)

    wanted, was = (
        {name_of(each): at for at, each in reversed([*enumerate(part)])} for part in (order, before)
    )
    others = [each for each in reversed(items) if name_of(each) not in wanted]
    result = []
    for item in sorted(
        (each for each in items if name_of(each) in wanted), key=lambda each: wanted[name_of(each)]
    ):
        while others and was.get(name_of(others[-1]), len(before)) < was.get(name_of(item), -1):
            result.append(others.pop())
        result.append(item)
    return result + others[::-1]


def _identity(value: Json) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
