"""Decoded JSON. Values are shared between rules, so nothing changes one in place."""

from typing import Any, TypeAlias

Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Json]


def dig(value: Json, *keys: str) -> Json:
    """Follow keys through nested objects; None where the path ends early."""
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def objects_in(listed: Json) -> list[JsonObject]:
    """What should be a list of objects. Nothing checks a status, so it may be anything."""
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []


def equal(left: Json, right: Json) -> bool:
    """Compare as JSON does; to Python, `True == 1`."""
    if left is right:
        return True
    if isinstance(left, dict):
        return (
            isinstance(right, dict)
            and len(left) == len(right)
            and all(key in right and equal(value, right[key]) for key, value in left.items())
        )
    if isinstance(left, list):
        return isinstance(right, list) and len(left) == len(right) and all(map(equal, left, right))
    return bool(left == right) and isinstance(left, bool) == isinstance(right, bool)


def describe_type(value: Json) -> str:
    """Name a value's type for an error message, with its article."""
    if value is None:
        return "null"
    names = {bool: "a boolean", int: "a number", float: "a number", str: "a string", list: "a list"}
    return names.get(type(value), "an object")
