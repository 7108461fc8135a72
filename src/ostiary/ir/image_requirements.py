"""What an object's images must have: digests, signatures and attestations."""

from msgspec import Struct

from ostiary.ir.built_ins import Extractors
from ostiary.ir.comparisons import Comparisons
from ostiary.ir.expressions import JmesPath
from ostiary.ir.judgements import Deny
from ostiary.ir.node import Node
from ostiary.ir.signers import AttestorSet, SignedBy
from ostiary.model.errors import Origin
from ostiary.model.result import Action


class RequiredAttestation(Struct, frozen=True):
    """Every statement of this type that a signer made must meet the conditions, which read its predicate's keys."""

    name: str
    predicate_type: JmesPath
    sets: tuple[AttestorSet, ...]
    conditions: tuple[Comparisons, ...] = ()
    origin: Origin = Origin()


class ImagePatterns(Struct, frozen=True):
    """Which images a requirement is about, by wildcard patterns, and how to reach their registry."""

    references: tuple[JmesPath, ...]
    skipped: tuple[JmesPath, ...] = ()
    pull_secrets: tuple[JmesPath, ...] = ()
    insecure: bool = False
    providers: tuple[str, ...] = ()


class ImageRequirement(Struct, frozen=True):
    """Every set and attestation must pass. Variables may read the image's parts as `image`."""

    covers: ImagePatterns
    sets: tuple[AttestorSet, ...]
    attestations: tuple[RequiredAttestation, ...]
    denial: Deny | None  # reads each attestation's first predicate, under its name
    mutate_digest: bool
    verify_digest: bool
    required: bool  # if it verifies nothing itself, another rule must have
    cached: bool
    actions: Action
    origin: Origin = Origin()

    @property
    def verifies(self) -> bool:
        return bool(self.sets or self.attestations)

    @property
    def asks_for_a_signature(self) -> bool:
        entries = (entry for each in self.attestations for group in each.sets for entry in group.entries)
        return bool(self.sets) or any(
            not (isinstance(each, SignedBy) and each.signer.unsigned) for each in entries
        )


class ImagesMeet(Node, frozen=True):
    """Judges each image by the requirements that cover it. One with other actions than these only warns."""

    requirements: tuple[ImageRequirement, ...]
    actions: Action
    extractors: Extractors
    origin: Origin = Origin()


class PinDigests(Node, frozen=True):
    """Adds its digest to each covered image that has none."""

    covers: tuple[ImagePatterns, ...]
    extractors: Extractors
    origin: Origin = Origin()
