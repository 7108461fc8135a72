"""Verifies one image against one requirement: its signatures and its attestations."""

from msgspec.structs import replace

from ostiary.backends.python.expressions.comparisons import compile_comparisons, deciding, denial_text
from ostiary.backends.python.expressions.templates import compile_text, compile_texts, message_text
from ostiary.backends.python.images.attestors import CompiledAttestorSet
from ostiary.ir.image_requirements import ImagePatterns, ImageRequirement, RequiredAttestation
from ostiary.lang.image_checks import Unverified, spellings, verify, with_pod_secrets
from ostiary.lang.program import Program
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError
from ostiary.model.image_demand import Demand, RegistryAccess, Signer
from ostiary.model.image_reference import default_registry, parse_image, shown_registry
from ostiary.model.lookups import LookupFailed
from ostiary.model.pod_controllers import pod_spec_of
from ostiary.model.values import Json, JsonObject
from ostiary.model.wildcard import matches


class CompiledCoverage:
    def __init__(self, covered: ImagePatterns) -> None:
        self._references = compile_texts(covered.references)
        self._skipped = compile_texts(covered.skipped)
        self._pull_secrets = compile_texts(covered.pull_secrets)
        self._insecure, self._providers = covered.insecure, covered.providers

    def covers(self, scope: Scope, image: str) -> bool:
        names = spellings(image)
        # A hidden default must not let `nginx` past a pattern for docker.io.
        if not shown_registry() and (parts := parse_image(image)) and not parts.registry:
            names += spellings(f"{default_registry()}/{image}")
        return any(matches(pattern, name) for pattern in self._references(scope) for name in names)

    def skips(self, scope: Scope, image: str) -> bool:
        return any(matches(pattern, image) for pattern in self._skipped(scope))

    def access(self, scope: Scope) -> RegistryAccess:
        own = RegistryAccess(tuple(self._pull_secrets(scope)), self._insecure, self._providers)
        return with_pod_secrets(own, scope.context, pod_spec_of(scope.context.request.object))


class CompiledRequirement:
    def __init__(self, requirement: ImageRequirement) -> None:
        self.requirement = requirement
        self.coverage = CompiledCoverage(requirement.covers)
        self._sets = list(map(CompiledAttestorSet, requirement.sets))
        self._attestations = list(map(_CompiledAttestation, requirement.attestations))
        denial = requirement.denial
        self._denial = (denial, compile_comparisons(denial.conditions)) if denial else None

    def check(self, scope: Scope, image: str, access: RegistryAccess) -> None:
        """Raise Unverified unless the image has every signature and attestation."""
        cached = self.requirement.cached

        def test(signer: Signer) -> None:
            verify(scope.context, image, Demand(access, signer, "", cached))

        for attestors in self._sets:
            attestors.check(scope, test)
        named: JsonObject = {}
        for attestation in self._attestations:
            named[attestation.name] = attestation.check(scope, image, Demand(access, cached=cached))
        if self._denial:
            denial, program = self._denial
            if _holds(program, inner := scope.child(named)):
                raise Unverified(f"validation in verifyImages failed: {denial_text(denial, inner)}")


class _CompiledAttestation:
    def __init__(self, attestation: RequiredAttestation) -> None:
        self.name = attestation.name
        self._predicate_type = compile_text(attestation.predicate_type)
        self._sets = list(map(CompiledAttestorSet, attestation.sets))
        self._conditions = [(each, compile_comparisons(each)) for each in attestation.conditions]

    def check(self, scope: Scope, image: str, demand: Demand) -> Json:
        """Return the first predicate. Every statement of a signer must meet the conditions."""
        predicate_type = self._predicate_type(scope)
        if not predicate_type:
            raise Unverified("the attestation's type is empty")
        predicates = []

        def test(signer: Signer) -> None:
            asked = replace(demand, signer=signer, predicate_type=predicate_type, attached=signer.notary)
            statements = verify(scope.context, image, asked)
            for statement in statements:
                self._check_predicate(
                    scope, statement.get("predicate"), f"{image} and predicate {predicate_type}"
                )
            predicates.append(statements[0].get("predicate"))

        for attestors in self._sets:
            attestors.check(scope, test)
        return predicates[0]

    def _check_predicate(self, scope: Scope, predicate: Json, about: str) -> None:
        if self._conditions and not isinstance(predicate, dict):
            raise Unverified(f"attestation checks failed for {about}: the predicate is not an object")
        for conditions, program in self._conditions:
            inner = scope.child(predicate)
            if not _holds(program, inner):
                reasons = (
                    message_text(each.message, inner) or each.source for each in deciding(conditions, inner)
                )
                raise Unverified(f"attestation checks failed for {about}: {'; '.join(reasons)}")


def _holds(conditions: Program, scope: Scope) -> bool:
    """A predicate that lacks what the conditions read is a failure: `failurePolicy: Ignore` must not admit it."""
    try:
        return bool(conditions.run(scope))
    except LookupFailed:
        raise
    except EvalError as error:
        raise Unverified(f"failed to check attestations: {error}") from None
