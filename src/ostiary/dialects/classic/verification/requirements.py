"""Reads one item of `verifyImages`: which images it is about, and what they must have."""

from collections.abc import Iterable

from msgspec.structs import replace

from ostiary.dialects.admission.signers import read_access
from ostiary.dialects.classic.conditions import read_conditions
from ostiary.dialects.classic.expressions import read_message, read_text
from ostiary.dialects.classic.judgements import read_deny
from ostiary.dialects.classic.validate import read_action
from ostiary.dialects.classic.verification.attestors import only, read_deprecated, read_sets
from ostiary.documents.fields import Field
from ostiary.ir.expressions import JmesPath
from ostiary.ir.image_requirements import ImagePatterns, ImageRequirement, RequiredAttestation
from ostiary.ir.judgements import Deny
from ostiary.ir.signers import AttestorSet
from ostiary.lang.jmespath.templates import has_variables
from ostiary.model.image_demand import Proofs, Signer

_DEPRECATED = ("image", "key", "roots", "subject", "issuer", "additionalExtensions", "annotations")
_KEYS = (
    *("imageReferences", "skipImageReferences", "attestors", "attestations", "validate", "type"),
    *("mutateDigest", "verifyDigest", "required", "useCache", "failureAction", "repository"),
    *("imageRegistryCredentials", "cosignOCI11", *_DEPRECATED),
)


def read_requirement(spec: Field, entry: Field) -> ImageRequirement:
    entry.only(*_KEYS)
    kind = entry["type"].choice(("Cosign", "SigstoreBundle", "Notary"))
    entry["cosignOCI11"].flag()  # Referrers are always looked for.
    references = [*entry["imageReferences"], *([entry["image"]] if entry["image"].text() else [])]
    if not references:
        entry["imageReferences"].required()
    base = Signer(
        annotations=tuple(entry["annotations"].text_map().items()),
        repository=entry["repository"].text(),
        bundles_only=kind == "SigstoreBundle",
        notary=kind == "Notary",
    )
    sets, deprecated = read_sets(entry["attestors"], base, entry.path), read_deprecated(entry, base)
    attestations = tuple(
        _read_attestation(each, base, entry, sets, deprecated) for each in entry["attestations"]
    )
    if entry["validate"].value and not attestations:
        raise entry["validate"].error(
            "judges attestations, and there are none; add them, or use a validate rule"
        )
    return ImageRequirement(
        _read_covered(entry, references),
        sets if attestations else sets + deprecated,
        attestations,
        _read_denial(entry["validate"].only("deny", "message")),
        mutate_digest=entry["mutateDigest"].flag(True),
        verify_digest=entry["verifyDigest"].flag(True),
        required=entry["required"].flag(True),
        cached=entry["useCache"].flag(True),
        actions=read_action(spec, entry["failureAction"]),
        origin=entry.origin,
    )


def _read_attestation(
    field: Field,
    base: Signer,
    entry: Field,
    outer: tuple[AttestorSet, ...],
    deprecated: tuple[AttestorSet, ...],
) -> RequiredAttestation:
    """With no attestors of its own it takes the image's, or else any certificate of the trust root.

    Notary has no trust root, so there, as in Kyverno, no signature is asked for.
    """
    field.only("name", "type", "predicateType", "attestors", "conditions")
    written = (
        field["predicateType"]
        if field["predicateType"].text() and not field["type"].text()
        else field["type"]
    )
    sets = read_sets(field["attestors"], base, entry.path) + deprecated
    unnamed = replace(base, proofs=Proofs(ignore_sct=True), unsigned=base.notary)
    conditions = [read_conditions(each, granting=True) for each in field["conditions"]]
    return RequiredAttestation(
        field["name"].text(),
        read_text(written.required()),
        sets or outer or (only(unnamed, field),),
        tuple(conditions),
        field.origin,
    )


def _read_denial(field: Field) -> Deny | None:
    return read_deny(field["deny"], "verifyImages", read_message(field["message"])) if field["deny"] else None


def _read_covered(entry: Field, references: Iterable[Field]) -> ImagePatterns:
    included, skipped = _read_texts(references), _read_texts(entry["skipImageReferences"])
    credentials = entry["imageRegistryCredentials"]
    access, names = read_access(credentials), credentials["secrets"]
    secrets = _read_texts(names) if has_variables(names.value) else tuple(map(read_text, names))
    return ImagePatterns(included, skipped, secrets, access.insecure, access.providers)


def _read_texts(fields: Iterable[Field]) -> tuple[JmesPath, ...]:
    return tuple(read_text(field.required()) for field in fields)
