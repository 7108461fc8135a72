"""Edits that are written as patches with `{{ }}` variables, and loops over them."""

from typing import TypeAlias

from msgspec import Struct

from ostiary.ir.expressions import JmesPath
from ostiary.ir.loops import Iteration
from ostiary.ir.node import Node
from ostiary.lang.pattern.patches import Patch
from ostiary.model.errors import Origin

EDITED = "edited value"  # the name under which a slot finds what it is about to replace


class MergePatch(Node, frozen=True):
    """A strategic merge patch with anchors."""

    patch: Patch
    slots: tuple[JmesPath, ...] = ()  # the parts that hold variables, by the position that a Slot names
    origin: Origin = Origin()


class PatchOperations(Node, frozen=True):
    """A JSON patch that forgives missing parents. Its YAML was parsed once, so a value cannot add operations.

    Where variables supply syntax that could not be done, and then it is `unparsed`: `operations` gives YAML.
    """

    operations: JmesPath
    unquoted: tuple[tuple[int, ...], ...] = ()  # the places, by position, of strings to read as YAML
    unparsed: bool = False
    origin: Origin = Origin()


class EditLoop(Struct, frozen=True):
    """Applies an edit once for each element."""

    over: Iteration
    body: "TemplateEdit"
    backwards: bool = False


class EditEach(Node, frozen=True):
    """Loops in turn. Each finds the last one's output as `request.object`, or with `of_target` as `target`."""

    loops: tuple[EditLoop, ...]
    of_target: bool = False
    origin: Origin = Origin()


TemplateEdit: TypeAlias = MergePatch | PatchOperations | EditEach
