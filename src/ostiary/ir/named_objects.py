"""Objects that a rule names or selects, with `{{ }}` variables."""

from msgspec import Struct

from ostiary.ir.expressions import JmesPath
from ostiary.ir.node import Node
from ostiary.model.errors import Origin
from ostiary.model.selectors import Selector


class ObjectName(Struct, frozen=True):
    """Each part gives a string, which is empty if the part was left out."""

    api_version: JmesPath
    kind: JmesPath
    namespace: JmesPath
    name: JmesPath


class SelectorTemplate(Struct, frozen=True):
    """A label selector. If it holds variables, `template` gives the LabelSelector to use instead."""

    written: Selector = Selector()
    template: JmesPath | None = None


class NamedObjects(Node, frozen=True):
    """The list of stored objects that fit. The namespace and the name may hold wildcards; `kind` a subresource."""

    named: ObjectName
    uid: JmesPath
    selector: SelectorTemplate
    origin: Origin = Origin()
