"""Containers that tell when a policy reads a redacted value out of them.

They pass for plain ones with generated code, which checks `__class__`.
"""

from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from ostiary.lang.scope import Context
from ostiary.model.request import Request
from ostiary.model.url_credentials import MARK
from ostiary.model.values import Json

Trip = Callable[[], None]

_MARK_BYTES = MARK.encode()


class WiredContext(Context):
    """Tells when a policy draws on chance, which a recording does not keep."""

    __slots__ = ("trip",)
    trip: Trip

    @property
    def seed(self) -> bytes:
        self.trip()
        return self._seed

    def about(self, request: Request) -> Context:
        other = WiredContext(request, self.facts, self.now, self._seed)
        other.budget, other.policy, other.trip = self.budget, self.policy, self.trip
        other.answers = self.answers
        return other


def wired(value: Json, trip: Trip) -> Json:
    """Put a tripwire on each container that directly holds a redacted string, and share all the rest."""
    if not isinstance(value, dict | list) or not holds_redacted(value):
        return value
    if isinstance(value, dict):
        fields = {key: wired(item, trip) for key, item in value.items()}
        return _Fields(fields, trip) if any(map(_is_redacted, value.values())) else fields
    items = [wired(item, trip) for item in value]
    return _Items(items, trip) if any(map(_is_redacted, value)) else items


def holds_redacted(value: object) -> bool:
    """Encoding a value is far quicker than walking it."""
    return _MARK_BYTES in msgspec.json.encode(value)


def _is_redacted(value: Json) -> bool:
    return isinstance(value, str) and MARK in value


def _noted(value: Json, trip: Trip) -> Json:
    if _is_redacted(value):
        trip()
    return value


def _reading_all(base: type, name: str) -> Callable[..., Json]:
    def read(self: Json, *arguments: Json) -> Json:
        self.trip()
        return getattr(base, name)(self, *arguments)

    return read


class _Fields(dict[str, Json]):
    __class__: Any = property(lambda _: dict)
    items = _reading_all(dict, "items")
    values = _reading_all(dict, "values")
    __eq__ = _reading_all(dict, "__eq__")
    __ne__ = _reading_all(dict, "__ne__")

    def __init__(self, fields: dict[str, Json], trip: Trip) -> None:
        super().__init__(fields)
        self.trip = trip

    def __getitem__(self, key: str) -> Json:
        return _noted(dict.__getitem__(self, key), self.trip)

    def __iter__(self) -> Iterator[str]:
        """With this defined, CPython copies and merges through `__getitem__`."""
        return dict.__iter__(self)

    def get(self, key: str, default: Json = None) -> Json:
        return _noted(dict.get(self, key, default), self.trip)


class _Items(list[Json]):
    __class__: Any = property(lambda _: list)
    __contains__ = _reading_all(list, "__contains__")
    __add__ = _reading_all(list, "__add__")
    __reversed__ = _reading_all(list, "__reversed__")
    copy = _reading_all(list, "copy")
    count = _reading_all(list, "count")
    index = _reading_all(list, "index")
    __eq__ = _reading_all(list, "__eq__")
    __ne__ = _reading_all(list, "__ne__")

    def __init__(self, items: list[Json], trip: Trip) -> None:
        super().__init__(items)
        self.trip = trip

    def __getitem__(self, index: Json) -> Json:
        found = list.__getitem__(self, index)
        return wired(found, self.trip) if isinstance(index, slice) else _noted(found, self.trip)

    def __radd__(self, other: list[Json]) -> list[Json]:
        return [*other, *self]

    def __iter__(self) -> Iterator[Json]:
        return (_noted(item, self.trip) for item in list.__iter__(self))
