"""What a check of the standard is, and what it finds."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from ostiary.lang.podsecurity.pod import Pod, PodPart
from ostiary.model.values import Json


class Breach(NamedTuple):
    """A field under a place that holds a forbidden value, or with None, lacks a required one."""

    place: PodPart
    field: str
    value: Json = None


class Control(NamedTuple):
    """`find` takes the Pod and the minor version of the standard."""

    id: str
    name: str  # as exclusions call it
    reason: str
    find: Callable[[Pod, int], Iterator[Breach]]
    since: int = 0
    replaces: str = ""  # the id of the baseline check that this one is a stricter form of


class ControlViolation(NamedTuple):
    control: Control
    field: str  # from the Pod's root
    value: Json
    image: str | None  # None for a field of the Pod itself
    prefix: str  # from a controller's root to its Pod template
