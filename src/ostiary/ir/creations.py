"""The objects that CEL expressions and templates ask to have created."""

from msgspec import Struct

from ostiary.ir.expressions import Cel
from ostiary.ir.node import Node
from ostiary.model.errors import Origin
from ostiary.model.values import Json, describe_type, dig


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

    @property
    def expressions(self) -> list[Cel]:
        return [part for each in self.placeholders for part in each.parts if isinstance(part, Cel)]


class Creations(Node, frozen=True):
    """A list of Creation plans: each template's object, and those that each expression gives `generator.Apply`."""

    entries: tuple[Cel | ObjectTemplate, ...]


def missing_part(body: Json) -> str:
    """Say why a template's object cannot be created, if it cannot."""
    if not isinstance(body, dict):
        return f"is {describe_type(body)}, not an object"
    name = dig(body, "metadata", "name") or dig(body, "metadata", "generateName")
    parts = {"apiVersion": body.get("apiVersion"), "kind": body.get("kind"), "metadata.name": name}
    return next(
        (f"has no {key}" for key, value in parts.items() if not (value and isinstance(value, str))), ""
    )
