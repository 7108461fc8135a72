"""Finds where in an object a value came from. Values are never copied, so their identity tells."""

from collections.abc import Iterable
from itertools import islice
from typing import TypeAlias

from msgspec import Struct

from ostiary.model.values import Json

FieldPath: TypeAlias = tuple[str | int, ...]

MAX_PLACES = 40  # that one failure is traced to
_MAX_PARTS = 2000  # the lists and maps of an object that are looked at, from the top down
_MAX_WIDTH = 500  # and the values of each


class Place(Struct, frozen=True):
    """What some keys lead to, or would lead to, from a value that a policy held."""

    start: Json
    keys: FieldPath = ()


class Locator:
    """For one object. What is not a part of it, such as the answer to a lookup, is never found."""

    def __init__(self, subject: Json) -> None:
        self._parts: list[tuple[Json, FieldPath]] = [(subject, ())]
        self._paths: dict[int, FieldPath] = {id(subject): ()}
        self._opened = 0  # parts whose own parts are listed

    def find(self, place: Place) -> FieldPath | None:
        value, keys = place.start, place.keys
        if value is self._parts[0][0]:
            return keys
        while (path := self._path_of(value)) is None:
            if not keys:
                return None
            value, keys = step(value, keys[0]), keys[1:]
        return path + keys

    def _path_of(self, value: Json) -> FieldPath | None:
        if type(value) is dict or type(value) is list:
            while id(value) not in self._paths and self._open_next():
                pass
            return self._paths.get(id(value))
        if type(value) is not str or len(value) < 2:  # Python shares shorter strings, and numbers.
            return None
        while self._open_next():
            pass
        found = [(*path, key) for part, path in self._parts for key, item in _entries(part) if item is value]
        return found[0] if len(found) == 1 else None

    def _open_next(self) -> bool:
        if self._opened == len(self._parts) or len(self._parts) > _MAX_PARTS:
            return False
        part, path = self._parts[self._opened]
        self._opened += 1
        for key, item in _entries(part):
            if (type(item) is dict or type(item) is list) and key != "managedFields":
                self._parts.append((item, self._paths.setdefault(id(item), (*path, key))))
        return True


def step(value: Json, key: str | int) -> Json:
    """The value under a key or an index, or None."""
    if type(value) is list:
        return value[key] if type(key) is int and 0 <= key < len(value) else None
    return value.get(key) if type(value) is dict else None


def names_an_item(path: FieldPath) -> bool:
    return len(path) > 1 and path[-1] == "name" and type(path[-2]) is int


def path_text(path: FieldPath) -> str:
    """As in `spec.containers[0].image`, or `metadata.labels[app.kubernetes.io/name]`."""
    parts = [f".{key}" if type(key) is str and key.isidentifier() else f"[{key}]" for key in path]
    return "".join(parts).removeprefix(".")


def _entries(part: Json) -> Iterable[tuple[str | int, Json]]:
    entries = part.items() if type(part) is dict else enumerate(part) if type(part) is list else ()
    return islice(entries, _MAX_WIDTH)
