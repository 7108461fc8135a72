"""A validating pattern, parsed: its anchors, and the order in which its keys are checked."""

import re
from collections.abc import Callable
from enum import StrEnum
from functools import cached_property
from typing import TypeAlias

from msgspec import Struct

from ostiary.model import wildcard
from ostiary.model.values import Json

_ANCHORED = re.compile(r"([+<=X^]?)\((.+)\)", re.DOTALL)


class Anchor(StrEnum):
    NONE = "none"
    CONDITION = ""  # if it does not match, skip the object, or this item of a list
    GLOBAL = "<"  # if it does not match, skip the rule
    EQUALITY = "="  # if present, it must match
    EXISTENCE = "^"  # some item must match
    NEGATION = "X"  # must be absent
    ADD = "+"  # in a patch: add if absent


CONDITIONS = (Anchor.CONDITION, Anchor.GLOBAL)


def split_anchor(key: str) -> tuple[Anchor, str]:
    found = _ANCHORED.fullmatch(key.strip()) if ")" in key else None
    return (Anchor(found[1]), found[2]) if found else (Anchor.NONE, key)


class Part(Struct, frozen=True, tag=True):
    """A part of a pattern or a patch, tagged with its class's name so that it can be decoded again."""


class Slot(Part, frozen=True):
    """In a pattern or a patch, the place of a part that holds variables."""

    position: int


class Scalar(Part, frozen=True, dict=True):
    """A string with its wildcards and operators, a number, a boolean or null."""

    written: Json

    @cached_property
    def test(self) -> Callable[[Json], bool]:
        """Made when a value is first matched. It is no field, so a pattern stays plain data."""
        from ostiary.lang.pattern.scalars import scalar_test

        return scalar_test(self.written)


class Present(Part, frozen=True):
    """`*`: anything but null."""


class Late(Part, frozen=True):
    """A pattern that is known once variables are substituted."""

    position: int
    place: str


class Entry(Part, frozen=True):
    """With `wild`, the key stands for every label or annotation that it matches."""

    anchor: Anchor
    key: str
    pattern: "Pattern"
    wild: bool = False


class Fields(Part, frozen=True):
    """An object. A skip among `anchored` counts only if all skip or it is global; any other ends the match."""

    first: tuple[Entry, ...]  # the conditional anchors
    anchored: tuple[Entry, ...]
    plain: tuple[Entry, ...]  # with the global anchors


class Items(Part, frozen=True):
    """A list. Every item must match the first pattern; lists of lists go by position."""

    patterns: "tuple[Pattern, ...]"


Pattern: TypeAlias = Scalar | Present | Late | Fields | Items


def parse_pattern(value: Json, place: str = "") -> Pattern:
    """`place` is "metadata" or "labels" within those, where keys may hold wildcards."""
    if isinstance(value, Slot):
        return Late(value.position, place)
    if isinstance(value, list):
        return Items(tuple(parse_pattern(item) for item in value))
    if not isinstance(value, dict):
        return Present() if value == "*" else Scalar(value)
    first: list[Entry] = []
    anchored: list[Entry] = []
    plain: list[Entry] = []
    for written in sorted(value):
        anchor, key = split_anchor(written)
        if anchor is Anchor.ADD:
            anchor, key = Anchor.NONE, written
        inner = (
            "labels"
            if place == "metadata" and key in ("labels", "annotations")
            else key * (key == "metadata")
        )
        entry = Entry(
            anchor,
            key,
            parse_pattern(value[written], inner),
            place == "labels" and wildcard.has_wildcard(key),
        )
        # Kyverno's order, which decides between a skip and a failure, and the path that a message names.
        if anchor is Anchor.CONDITION:
            first.append(entry)
        elif anchor not in (Anchor.NONE, Anchor.GLOBAL):
            anchored.append(entry)
        elif anchor is Anchor.GLOBAL or anchors_in(entry.pattern):
            plain.insert(0, entry)
        else:
            plain.append(entry)
    return Fields(tuple(first), tuple(anchored), tuple(plain))


def anchors_in(pattern: Pattern) -> set[Anchor]:
    if isinstance(pattern, Items):
        return set().union(*map(anchors_in, pattern.patterns))
    if not isinstance(pattern, Fields):
        return set()
    entries = pattern.first + pattern.anchored + pattern.plain
    own = {entry.anchor for entry in entries} - {Anchor.NONE}
    return own.union(*(anchors_in(entry.pattern) for entry in entries))


def weighs_global_skip(pattern: Fields) -> bool:
    """Tell whether it matters, beside other anchors, that a skip under `=()` is a global anchor's."""
    return len(pattern.first + pattern.anchored) > 1 and any(
        entry.anchor is Anchor.EQUALITY and _may_skip_globally(entry.pattern) for entry in pattern.anchored
    )


def _may_skip_globally(pattern: Pattern) -> bool:
    if not isinstance(pattern, Fields):
        return False
    return any(
        entry.anchor is Anchor.GLOBAL or _may_skip_globally(entry.pattern)
        for entry in pattern.anchored + pattern.plain
    )
