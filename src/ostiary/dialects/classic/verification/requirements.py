"""One item of `verifyImages`: which images it is about, and what they must have."""

from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from ostiary.dialects.admission.signers import NOTARY, read_access
from ostiary.dialects.classic.conditions import Conditions, read_conditions
from ostiary.dialects.classic.expressions import Message, read_text
from ostiary.dialects.classic.judgements import Denial
from ostiary.dialects.classic.validate import read_action
from ostiary.dialects.classic.verification.attestors import AttestorSet, only, read_deprecated, read_sets
from ostiary.documents.fields import Field
from ostiary.lang.image_checks import Unverified, verify
from ostiary.lang.program import Program
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError
from ostiary.model.image_demand import Access, Demand, Proofs, Signer
from ostiary.model.lookups import LookupFailed
from ostiary.model.result import Action
from ostiary.model.values import Json, JsonObject

_DEPRECATED = ("image", "key", "roots", "subject", "issuer", "additionalExtensions", "annotations")
_KEYS = (
    *("imageReferences", "skipImageReferences", "attestors", "attestations", "validate", "type"),
    *("mutateDigest", "verifyDigest", "required", "useCache", "failureAction", "repository"),
    *("imageRegistryCredentials", "cosignOCI11", *_DEPRECATED),
)


class Attestation(Struct, frozen=True):
    name: str
    predicate_type: Callable[[Scope], str]
    sets: tuple[AttestorSet, ...]
    conditions: tuple[tuple[Conditions, Program], ...]

    def check(self, scope: Scope, image: str, demand: Demand) -> Json:
        """Return the first predicate. Every statement of a signer must meet the conditions."""
        predicate_type = self.predicate_type(scope)
        if not predicate_type:
            raise Unverified("the attestation's type is empty")
        predicates = []

        def test(signer: Signer) -> None:
            statements = verify(
                scope.context, image, replace(demand, signer=signer, predicate_type=predicate_type)
            )
            for statement in statements:
                self._check_predicate(
                    scope, statement.get("predicate"), f"{image} and predicate {predicate_type}"
                )
            predicates.append(statements[0].get("predicate"))

        for attestors in self.sets:
            attestors.check(scope, test)
        return predicates[0]

    def _check_predicate(self, scope: Scope, predicate: Json, about: str) -> None:
        if self.conditions and not isinstance(predicate, dict):
            raise Unverified(f"attestation checks failed for {about}: the predicate is not an object")
        for conditions, program in self.conditions:
            inner = scope.child(predicate)
            if not _holds(program, inner):
                reasons = (each.message.text(inner) or each.source for each in conditions.deciding(inner))
                raise Unverified(f"attestation checks failed for {about}: {'; '.join(reasons)}")


class Requirement(Struct, frozen=True):
    references: Callable[[Scope], Sequence[str]]
    skipped: Callable[[Scope], Sequence[str]]
    access: Callable[[Scope], Access]
    sets: tuple[AttestorSet, ...]
    attestations: tuple[Attestation, ...]
    denial: tuple[Denial, Program, Message] | None
    mutate_digest: bool
    verify_digest: bool
    required: bool
    cached: bool
    actions: Action

    @property
    def verifies(self) -> bool:
        return bool(self.sets or self.attestations)

    def check(self, scope: Scope, image: str, access: Access) -> None:
        """Raise Unverified unless the image has every signature and attestation."""

        def test(signer: Signer) -> None:
            verify(scope.context, image, Demand(access, signer, "", self.cached))

        for attestors in self.sets:
            attestors.check(scope, test)
        named: JsonObject = {}
        for attestation in self.attestations:
            named[attestation.name] = attestation.check(scope, image, Demand(access, cached=self.cached))
        if self.denial:
            denial, program, message = self.denial
            if _holds(program, inner := scope.child(named)):
                failure = denial.failure("verifyImages", message, inner, None)
                raise Unverified(f"validation in verifyImages failed: {failure.message}")


def _holds(conditions: Program, scope: Scope) -> bool:
    """A predicate that lacks what the conditions read is a failure: `failurePolicy: Ignore` must not admit it."""
    try:
        return bool(conditions.run(scope))
    except LookupFailed:
        raise
    except EvalError as error:
        raise Unverified(f"failed to check attestations: {error}") from None


def read_requirement(spec: Field, entry: Field) -> Requirement:
    entry.only(*_KEYS)
    kind = entry["type"].choice(("Cosign", "SigstoreBundle", "Notary"))
    if kind == "Notary":
        raise entry["type"].error(NOTARY)
    entry["cosignOCI11"].flag()  # Referrers are always looked for.
    references = [*entry["imageReferences"], *([entry["image"]] if entry["image"].text() else [])]
    if not references:
        entry["imageReferences"].required()
    base = Signer(
        annotations=tuple(entry["annotations"].text_map().items()),
        repository=entry["repository"].text(),
        bundles_only=kind == "SigstoreBundle",
    )
    sets, deprecated = read_sets(entry["attestors"], base, entry.path), read_deprecated(entry, base)
    attestations = tuple(
        _read_attestation(each, base, entry, sets, deprecated) for each in entry["attestations"]
    )
    if entry["validate"].value and not attestations:
        raise entry["validate"].error(
            "judges attestations, and there are none; add them, or use a validate rule"
        )
    return Requirement(
        _read_texts(references),
        _read_texts(list(entry["skipImageReferences"])),
        _read_access(entry["imageRegistryCredentials"]),
        sets if attestations else sets + deprecated,
        attestations,
        _read_denial(entry["validate"].only("deny", "message")),
        mutate_digest=entry["mutateDigest"].flag(True),
        verify_digest=entry["verifyDigest"].flag(True),
        required=entry["required"].flag(True),
        cached=entry["useCache"].flag(True),
        actions=read_action(spec, entry["failureAction"]),
    )


def _read_attestation(
    field: Field,
    base: Signer,
    entry: Field,
    outer: tuple[AttestorSet, ...],
    deprecated: tuple[AttestorSet, ...],
) -> Attestation:
    """With no attestors of its own it takes the image's, or else any certificate of the trust root."""
    field.only("name", "type", "predicateType", "attestors", "conditions")
    written = (
        field["predicateType"]
        if field["predicateType"].text() and not field["type"].text()
        else field["type"]
    )
    sets = read_sets(field["attestors"], base, entry.path) + deprecated
    conditions = [read_conditions(each, granting=True) for each in field["conditions"]]
    return Attestation(
        field["name"].text(),
        read_text(written.required()),
        sets or outer or (only(replace(base, proofs=Proofs(ignore_sct=True)), field),),
        tuple((each, each.program()) for each in conditions),
    )


def _read_denial(field: Field) -> tuple[Denial, Program, Message] | None:
    if not field["deny"]:
        return None
    conditions = read_conditions(field["deny"].only("conditions")["conditions"])
    return Denial(conditions), conditions.program(), Message.read(field["message"])


def _read_texts(fields: Sequence[Field]) -> Callable[[Scope], Sequence[str]]:
    fixed = tuple(field.required().text() for field in fields)
    if not any("{{" in text for text in fixed):
        return lambda _: fixed
    texts = list(map(read_text, fields))
    return lambda scope: [text(scope) for text in texts]


def _read_access(field: Field) -> Callable[[Scope], Access]:
    access = read_access(field)
    if not any("{{" in name for name in access.pull_secrets):
        return lambda _: access
    secrets = _read_texts(list(field["secrets"]))
    return lambda scope: Access(tuple(secrets(scope)), access.insecure)
