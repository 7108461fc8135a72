"""Who must have signed an image."""

from ostiary.ir.expressions import Cel, JmesPath
from ostiary.ir.node import Node
from ostiary.model.errors import Origin
from ostiary.model.image_demand import Signer


class SignedBy(Node, frozen=True):
    """A signer. Each of its strings that is a key of `computed` stands for that expression's text."""

    label: str  # what messages call it
    signer: Signer
    computed: dict[str, Cel | JmesPath]
    origin: Origin = Origin()


class AttestorSet(Node, frozen=True):
    """Passes when enough entries do, each key counting as one. An error counts only if it could decide."""

    entries: "tuple[SignedBy | AttestorSet, ...]"
    count: int = 0  # none means all
    origin: Origin = Origin()
