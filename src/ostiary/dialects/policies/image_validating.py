"""ImageValidatingPolicy."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from ostiary.backends.python.compiled import CompiledCheck as Check
from ostiary.backends.python.compiled import CompiledEdit as Step
from ostiary.dialects.admission.expressions import read_audit_annotations, read_conditions
from ostiary.dialects.admission.metadata import read_spec
from ostiary.dialects.admission.signers import read_access
from ostiary.dialects.admission.validations import fails_closed, read_actions, read_validations
from ostiary.dialects.policies import image_functions
from ostiary.dialects.policies.autogen import read_autogen
from ostiary.dialects.policies.image_attestors import MakeSigner, read_attestations, read_attestors
from ostiary.dialects.policies.image_functions import ACCESS, Attestation, Attestor, Ledger
from ostiary.dialects.policies.image_selection import Selection, read_selection
from ostiary.dialects.policies.names import read_names
from ostiary.dialects.policies.settings import COMMON_FIELDS, assemble, is_payload_mode, read_triggers
from ostiary.dialects.policies.validating import read_match
from ostiary.dialects.policies.webhook_conditions import webhook_conditions
from ostiary.dialects.units import Unit
from ostiary.documents.fields import Field
from ostiary.ir.effects import Validate, VerifyImages
from ostiary.ir.policy import Policy, Rule
from ostiary.lang import image_checks
from ostiary.lang.program import CompiledBinding as Binding
from ostiary.lang.program import Program
from ostiary.lang.scope import Scope
from ostiary.model.image_demand import Access
from ostiary.model.pod_controllers import pod_spec_of
from ostiary.model.result import Finding, Status, Wording
from ostiary.model.values import Json

_FIELDS = (
    *COMMON_FIELDS,
    *("validations", "validationActions", "failurePolicy", "autogen", "validationConfigurations"),
    *("images", "matchImageReferences", "attestors", "attestations", "credentials"),
)
_NAMES = ("images", "attestors", "attestations")
_LEDGER = "image ledger"  # a scope name that no expression can spell


class _Images(Struct, frozen=True):
    """What a policy does about its images, beside its validations."""

    selection: Selection
    access: Access
    attestors: Mapping[str, MakeSigner]
    attestations: Mapping[str, str]
    pins: bool

    def bindings(self) -> dict[str, Callable[[Scope], Json]]:
        def attestors(scope: Scope) -> Json:
            return {
                name: Attestor(partial(make, scope), scope[_LEDGER]) for name, make in self.attestors.items()
            }

        def attestations(scope: Scope) -> Json:
            return {name: Attestation(kind, scope[_LEDGER]) for name, kind in self.attestations.items()}

        return {"images": self.selection.images, "attestors": attestors, "attestations": attestations}

    def ledger(self, scope: Scope) -> Ledger:
        context = scope.context
        access = image_checks.with_pod_secrets(self.access, context, pod_spec_of(context.request.object))
        context.memo[ACCESS, context.policy] = access
        return Ledger(access, partial(self.selection.covers, scope))

    def pin(self, scope: Scope, subject: Json) -> Json:
        """An image that an update leaves alone stays as it is: a new digest would restart its container."""
        found = {
            image: image_checks.pinned_digest(scope.context, image, scope[_LEDGER].access)
            for image in self._new_tags(scope)
        }
        digests = {image: digest for image, digest in found.items() if digest}
        return self.selection.pinned(subject, scope["images"], digests) if digests else subject

    def without_digest(self, scope: Scope) -> str:
        tags = [image for image in _listed(scope) if "@" not in image]
        for image in self._new_tags(scope) if tags and self.pins else ():
            image_checks.explain_unpinned(scope.context, image, scope[_LEDGER].access)
        return f"image {tags[0]} does not have a digest" if tags else ""

    def unverified(self, scope: Scope) -> str:
        """A policy with no attestors of its own is content with what another policy verified."""
        verified = scope[_LEDGER].verified
        for image in _listed(scope):
            if not (image in verified if self.attestors else image_checks.was_verified(scope.context, image)):
                return f"image {image} is not verified: no signature or attestation check passed for it"
        return ""

    def _new_tags(self, scope: Scope) -> list[str]:
        return [
            each for each in _listed(scope) if "@" not in each and not self.selection.was_there(scope, each)
        ]


def compile_image_validating(unit: Unit) -> Policy:
    spec = read_spec(unit.document, _FIELDS)
    triggers = read_triggers(spec["evaluation"].only("mode", "admission", "background"))
    rule = _rule(spec)
    autogen = read_autogen(spec, applies=not triggers.payload)
    policy = assemble(unit, spec, (rule, *autogen.rules(_rule)), triggers, Wording.POLICY)
    webhook = replace(policy.webhook, match_conditions=webhook_conditions(spec, autogen))
    return replace(
        policy, webhook=webhook, status={"autogen": autogen.status()["autogen"]}, warnings=autogen.warnings
    )


def _rule(spec: Field) -> Rule:
    variables, environment = read_names(spec, (image_functions.__name__,), _NAMES)
    settings = spec["validationConfigurations"].only("mutateDigest", "verifyDigest", "required")
    in_cluster = not is_payload_mode(spec["evaluation"]["mode"])
    images = _Images(
        read_selection(spec, environment),
        read_access(spec["credentials"]),
        read_attestors(spec["attestors"], environment),
        read_attestations(spec["attestations"]),
        settings["mutateDigest"].flag(True) and in_cluster,
    )
    required = settings["required"].flag(True)
    checks = [_check(_open_ledger, spec["credentials"])]
    # A payload cannot be pinned, so it needs digests only if the policy says so.
    if settings["verifyDigest"].flag(in_cluster):
        checks.append(_check(images.without_digest, settings["verifyDigest"]))
    checks += read_validations(spec["validations"], environment, kubernetes=False)
    checks.append(_check(_share_verified, spec["attestors"]))
    if required:
        checks.append(_check(images.unverified, settings["required"]))
    annotations = read_audit_annotations(spec["auditAnnotations"], environment)
    return Rule(
        "",
        read_match(spec),
        VerifyImages(
            Validate(tuple(checks), read_actions(spec["validationActions"]), pass_message="success"),
            Step(images.pin, "mutateDigest", settings.origin) if images.pins else None,
            relies_on_others=required and not images.attestors,
        ),
        (Binding(_LEDGER, Program(images.ledger, "", frozenset())), *_interleaved(variables, images)),
        read_conditions(spec["matchConditions"], environment, skip_on_error=not fails_closed(spec)),
        audit_annotations=annotations,
        properties=annotations,
        origin=spec.origin,
    )


def _interleaved(variables: Sequence[Binding], images: _Images) -> list[Binding]:
    """Variables may read `images` and the like, and those may read the variables before the first that does."""
    # With no variables there is no order to keep, and all can share one scope.
    reads = None if variables else frozenset({_LEDGER})
    pending = {name: Binding(name, Program(run, name, reads)) for name, run in images.bindings().items()}
    bindings = []
    for variable in variables:
        bindings += [pending.pop(name) for name in list(pending) if name in (variable.program.reads or ())]
        bindings.append(variable)
    return [*bindings, *pending.values()]


def _check(fault: Callable[[Scope], str], field: Field) -> Check:
    test = Program(lambda scope: fault(scope) or True, field.path)
    return Check(test, lambda _, message: (Finding(Status.FAIL, message),), field.origin)


def _open_ledger(scope: Scope) -> str:
    """Reading it makes the policy's credentials known to `getImageData`."""
    scope[_LEDGER]
    return ""


def _share_verified(scope: Scope) -> str:
    for image in scope[_LEDGER].verified:
        image_checks.note_verified(scope.context, image)
    return ""


def _listed(scope: Scope) -> list[str]:
    return [image for group in scope["images"].values() for image in group]
