"""The parts of a rule whose CEL verifies images. They share a ledger of what one run has verified."""

from typing import TypeAlias

from ostiary.ir.expressions import Cel
from ostiary.ir.node import Node
from ostiary.ir.signers import SignedBy
from ostiary.model.errors import Origin
from ostiary.model.image_demand import RegistryAccess

LEDGER = "image ledger"  # the name that an ImageLedger is bound to, which no expression can spell
IMAGES = "images"  # the name that CoveredImages is bound to


class ImageLedger(Node, frozen=True):
    """A new ledger, about the images that a pattern or a test covers; with neither, about all."""

    access: RegistryAccess
    patterns: tuple[str, ...]  # in RE2
    tests: tuple[Cel, ...]  # of `ref` and `image`


class CoveredImages(Node, frozen=True):
    """By group, the images that the ledger is about: the Pod's, and those that each expression lists."""

    extractors: dict[str, Cel]


class Attestors(Node, frozen=True):
    """By name, the signers that CEL's functions may demand."""

    signers: dict[str, SignedBy]


class Attestations(Node, frozen=True):
    """By name, the predicate types that CEL's functions may demand."""

    predicate_types: dict[str, str]
    attached: tuple[str, ...] = ()  # the names whose type is that of an artifact which refers to the image


class OpenLedger(Node, frozen=True):
    """Always holds, and makes the ledger's credentials known to the checks after it."""

    origin: Origin = Origin()


class PinCovered(Node, frozen=True):
    """Adds its digest to each covered image that the request brings in."""

    images: CoveredImages
    origin: Origin = Origin()


class HaveDigests(Node, frozen=True):
    """Each covered image has a digest. If a registry's fault kept `pin` from adding one, that is an error."""

    pin: PinCovered | None
    origin: Origin = Origin()


class ShareVerified(Node, frozen=True):
    """Always holds, and tells later rules which images this one has verified."""

    origin: Origin = Origin()


class AllVerified(Node, frozen=True):
    """Each covered image was verified: by this rule, or with `by_others` by any rule before it."""

    by_others: bool
    origin: Origin = Origin()


LedgerValue: TypeAlias = ImageLedger | CoveredImages | Attestors | Attestations
LedgerCheck: TypeAlias = OpenLedger | HaveDigests | ShareVerified | AllVerified
