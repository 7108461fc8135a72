"""Objects to make, from data, from a template or as copies. With a loop, they are made for each element."""

from typing import TypeAlias

from msgspec import Struct

from ostiary.ir.expressions import Cel, JmesPath
from ostiary.ir.loops import Iteration
from ostiary.ir.named_objects import ObjectName, SelectorTemplate
from ostiary.ir.node import Node
from ostiary.model.errors import Origin
from ostiary.model.values import Json, describe_type, dig


class FromData(Node, frozen=True):
    """An object with the fields that `data` gives."""

    over: Iteration | None
    named: ObjectName
    data: JmesPath
    origin: Origin = Origin()


class Clone(Node, frozen=True):
    """A copy of a stored object of the same kind."""

    over: Iteration | None
    named: ObjectName
    source_namespace: JmesPath
    source_name: JmesPath
    origin: Origin = Origin()


class CloneList(Node, frozen=True):
    """Copies of the selected objects, under their own names."""

    over: Iteration | None
    kinds: tuple[tuple[str, str], ...]  # each apiVersion and kind
    namespace: JmesPath
    source_namespace: JmesPath
    selector: SelectorTemplate
    origin: Origin = Origin()


class Placeholder(Struct, frozen=True):
    """A place in a template. A lone expression gives it any value; other parts are joined into a string."""

    path: tuple[str | int, ...]
    parts: tuple[str | Cel, ...]


class ObjectTemplate(Node, frozen=True):
    """An object to fill in. Its body has null in the place of each placeholder."""

    body: Json
    placeholders: tuple[Placeholder, ...]
    number: int  # among the documents of its field, from 1
    default_namespace: str
    origin: Origin = Origin()


# An expression asks for the objects that it gives `generator.Apply`.
Creator: TypeAlias = FromData | Clone | CloneList | ObjectTemplate | Cel


def missing_part(body: Json) -> str:
    """Say why a template's object cannot be created, if it cannot."""
    if not isinstance(body, dict):
        return f"is {describe_type(body)}, not an object"
    name = dig(body, "metadata", "name") or dig(body, "metadata", "generateName")
    parts = {"apiVersion": body.get("apiVersion"), "kind": body.get("kind"), "metadata.name": name}
    return next(
        (f"has no {key}" for key, value in parts.items() if not (value and isinstance(value, str))), ""
    )
