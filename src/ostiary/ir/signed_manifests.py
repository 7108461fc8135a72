"""The check that an object is a manifest that somebody signed."""

from msgspec import Struct

from ostiary.ir.expressions import JmesPath
from ostiary.ir.node import Node
from ostiary.ir.signers import AttestorSet
from ostiary.model.errors import Origin


class ObjectPattern(Struct, frozen=True):
    """Each part may hold wildcards, and an empty one fits anything."""

    group: str
    version: str
    kind: str
    namespace: str
    name: str


class IgnoredFields(Struct, frozen=True):
    fields: tuple[str, ...]
    objects: tuple[ObjectPattern, ...]  # none means all


class MatchesSigned(Node, frozen=True):
    """Each set's signers signed a manifest from which the object differs only in ignored fields.

    A signer's `annotations` must be the object's, and its `repository` names bundles of manifests.
    """

    sets: tuple[AttestorSet, ...]
    domain: str  # of the annotations that hold the message and the signatures
    ignored: tuple[IgnoredFields, ...]
    message: JmesPath | None
    origin: Origin = Origin()
