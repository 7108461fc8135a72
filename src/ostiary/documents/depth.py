"""How deeply a document may be nested."""

from ostiary.model.values import Json

MAX_DEPTH = 100


def is_too_deep(value: Json, depth: int = 0) -> bool:
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return depth >= MAX_DEPTH or any(is_too_deep(item, depth + 1) for item in items)
