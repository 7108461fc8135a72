"""Checks by pattern, by comparison and by standard, and loops over them.

In a message, a variable that cannot be resolved stays as it was written.
"""

from typing import TypeAlias

from msgspec import Struct

from ostiary.ir.comparisons import Comparisons
from ostiary.ir.expressions import JmesPath
from ostiary.ir.loops import Iteration
from ostiary.ir.node import Node
from ostiary.lang.pattern.tree import Pattern
from ostiary.model.errors import Origin


class Matches(Node, frozen=True):
    """The subject passes if one of the alternatives matches, and is skipped if all of them skip."""

    alternatives: tuple[Pattern, ...]
    slots: tuple[JmesPath, ...]  # the parts that hold variables, by the position that a Late names
    label: str  # what a failure or a skip goes by, such as "rule check-labels"
    numbered: bool = False  # the label is followed by each alternative's position
    message: JmesPath | None = None
    origin: Origin = Origin()


class Deny(Node, frozen=True):
    """Fails when the conditions hold."""

    conditions: Comparisons
    default_message: str  # for when neither it nor a deciding condition has one
    message: JmesPath | None = None
    origin: Origin = Origin()


class CheckLoop(Struct, frozen=True):
    """Judges each element. One that lacks a key which the preconditions read is passed over.

    With no `element_scope`, an element is the subject of patterns if it is an object.
    """

    over: Iteration
    body: "Judgement"
    element_scope: bool | None = None


class ForEach(Node, frozen=True):
    """The first failure in any loop ends the check. An error counts only if no element fails."""

    loops: tuple[CheckLoop, ...]
    origin: Origin = Origin()


Judgement: TypeAlias = Matches | Deny | ForEach


class ExcludedControl(Struct, frozen=True):
    """With images it covers those containers' fields; with none, the Pod's own."""

    control: str
    images: tuple[str, ...] = ()
    field: str = ""
    values: tuple[str, ...] = ()


class PodSecurity(Node, frozen=True):
    """A level of the Pod Security Standards, less what it excludes and what exceptions grant as `podSecurity`."""

    level: str
    version: str
    excluded: tuple[ExcludedControl, ...]
    preamble: str  # what a failure says before it lists the violations
    origin: Origin = Origin()
