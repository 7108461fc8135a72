"""The edit that changes the value at one location, such as `spec.containers[name: *].image`."""

import re
from typing import Literal, TypeAlias

from msgspec import Struct

from ostiary.ir.expressions import Constant
from ostiary.ir.node import Node
from ostiary.model.errors import Origin
from ostiary.model.values import Json


class KeyedItems(Struct, frozen=True):
    """The items of a list whose key has a value; with None, all of them."""

    key: str
    value: str | int | None


Location: TypeAlias = tuple[str | KeyedItems, ...]


class RequestField(Node, frozen=True):
    """The name or the namespace of the request's object."""

    field: Literal["name", "namespace"]


class SetMembers(Node, frozen=True):
    """The list that is there, with these values added once each, or removed."""

    values: tuple[Json, ...]
    removes: bool


class ImageParts(Node, frozen=True):
    """The image that is there, with each part replaced that is not empty here."""

    domain: str
    path: str
    tag: str  # or a digest; with its `:` or `@`

    @classmethod
    def of(cls, image: str) -> "ImageParts":
        found = re.fullmatch(r"(?s)(?:((?:localhost|[^/]*[.:][^/]*))/)?([^:@]*)(.*)", image)
        return cls(*found.groups(default="")) if found else cls("", image, "")


class ProviderValue(Node, frozen=True):
    """What an external data provider makes of the text that is there or, `of_user`, of the user's name."""

    provider: str
    of_user: bool
    on_failure: str  # Fail, Ignore or UseDefault
    default: str


NewValue: TypeAlias = Constant | RequestField | SetMembers | ImageParts | ProviderValue


class SetAt(Node, frozen=True):
    """Puts a new value at a location, and makes what is missing on the way there."""

    location: Location
    value: NewValue
    must_exist: dict[int, bool]  # by index in the location: whether that step must be there, or must not
    origin: Origin = Origin()
