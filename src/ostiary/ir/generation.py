"""Objects to make, from a template or as copies. A part with a loop makes its objects for each element."""

from ostiary.ir.expressions import JmesPath
from ostiary.ir.loops import Iteration
from ostiary.ir.named_objects import ObjectName, SelectorTemplate
from ostiary.ir.node import Node
from ostiary.model.errors import Origin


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


class NewObjects(Node, frozen=True):
    """The Creation plans of all the parts."""

    parts: tuple[FromData | Clone | CloneList, ...]
