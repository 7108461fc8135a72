"""Named values that a rule computes or looks up. Where a field takes a string, its JmesPath gives one."""

from typing import TypeAlias

from ostiary.ir.expressions import JmesPath
from ostiary.ir.node import Node
from ostiary.model.errors import Origin


class Authored(Node, frozen=True):
    """A value that the policy's author wrote. Its strings may serve as templates wherever it is read."""

    template: JmesPath


class ConfigMapLookup(Node, frozen=True):
    """The `data` and `metadata` of a ConfigMap, which must exist."""

    name: JmesPath
    namespace: JmesPath
    origin: Origin = Origin()


class ApiLookup(Node, frozen=True):
    """The API server's reply at a path. `data` gives an object, and is sent only with POST."""

    path: JmesPath
    method: str
    data: JmesPath
    origin: Origin = Origin()


class ServiceLookup(Node, frozen=True):
    """The body of an outside service's reply. `data` and `headers` give objects."""

    url: JmesPath
    method: str
    data: JmesPath
    headers: JmesPath
    ca_bundle: JmesPath
    origin: Origin = Origin()


class GlobalLookup(Node, frozen=True):
    """The data of a GlobalContextEntry, named `entry` or `entry.projection`."""

    name: JmesPath
    origin: Origin = Origin()


class ImageLookup(Node, frozen=True):
    """What a registry holds for an image."""

    reference: JmesPath
    pull_secrets: tuple[str, ...] = ()
    insecure: bool = False
    providers: tuple[str, ...] = ()
    origin: Origin = Origin()


EntryLookup: TypeAlias = ConfigMapLookup | ApiLookup | ServiceLookup | GlobalLookup | ImageLookup


class ContextEntry(Node, frozen=True):
    """The source's value, with `search` applied to it. One named `a.b` gives all of `a`, with `b` added.

    The default takes the place of a lookup that fails, and of any other source's error or null.
    """

    name: str
    source: Authored | JmesPath | EntryLookup
    search: JmesPath | None = None
    default: Authored | JmesPath | None = None
    origin: Origin = Origin()

    @property
    def looks_up(self) -> bool:
        return isinstance(self.source, EntryLookup)
