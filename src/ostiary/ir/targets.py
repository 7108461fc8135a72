"""The lists of stored objects that a rule may edit."""

from msgspec import Struct

from ostiary.ir.expressions import Cel
from ostiary.ir.node import Node
from ostiary.model.errors import Origin
from ostiary.model.selectors import Selector


class StoredResource(Struct, frozen=True):
    """The objects of one resource. The group, the version and the resource may each be `*`."""

    group: str
    version: str
    resource: str  # may name a subresource too
    names: tuple[str, ...]
    scope: str

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    def plural(self) -> str:
        return self.resource.partition("/")[0]


class StoredObjects(Node, frozen=True):
    """The objects that meet these constraints, out of those proposed or else out of a listing."""

    included: tuple[StoredResource, ...]
    excluded: tuple[StoredResource, ...]
    labels: Selector
    namespace_labels: Selector
    proposal: Cel | None = None
    beside_trigger: bool = (
        False  # leaves the trigger out, and takes a wildcard for the trigger's own resource
    )
    origin: Origin = Origin()


class StoredTrigger(Node, frozen=True):
    """The request's object alone, or nothing once it is deleted."""
