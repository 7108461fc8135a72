"""A strategic merge patch, parsed: its anchors, its directives, and its keys in the order written."""

from typing import TypeAlias

from ostiary.lang.pattern.tree import Anchor, Part, Pattern, Slot
from ostiary.model.values import Json


class Guard(Part, frozen=True):
    """A conditional or a global anchor."""

    anchor: Anchor
    key: str
    pattern: Pattern | None  # None: the key has only to be there


class ValuePatch(Part, frozen=True):
    """A string, a number or a boolean to set. Null removes the key."""

    value: Json


class ObjectPatch(Part, frozen=True):
    guards: tuple[Guard, ...]
    fields: "dict[str, Patch]"
    defaults: frozenset[str]  # the fields that are only added, never changed
    directive: str | None  # of `$patch`
    anchors: frozenset[Anchor]  # at any depth
    listings: "dict[str, Patch]"  # the directives that take a list, such as `$retainKeys`


class ListPatch(Part, frozen=True):
    items: "tuple[Patch, ...]"
    anchors: frozenset[Anchor]


Patch: TypeAlias = ValuePatch | ObjectPatch | ListPatch | Slot
