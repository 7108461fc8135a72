"""Stands in for a native policy that does not compile, one binding at a time."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from ostiary.dialects.admission.salvage import readable_actions, valid_checks, widened
from ostiary.dialects.salvage import as_object, attempt, reporting
from ostiary.dialects.units import NATIVE_GROUP, Unit
from ostiary.documents.document import Document
from ostiary.documents.fields import Field
from ostiary.ir.policy import Policy, Rule, Triggers
from ostiary.model.errors import InputError
from ostiary.model.result import Wording
from ostiary.model.values import JsonObject

_VALIDATING = "ValidatingAdmissionPolicy"
_MOST_BINDINGS = 32  # Each compiles the policy again.


def salvage_policy(
    unit: Unit, error: InputError, compile_policy: Callable[[Unit], Policy], *, compiles: bool
) -> Policy:
    def rules_for(binding: Document) -> Iterator[Rule]:
        bound, fault, policy = Unit(unit.document, (binding,)), error, None
        if compiles and len(unit.companions) <= _MOST_BINDINGS:
            try:
                yield from compile_policy(bound).rules
                return
            except InputError as own:
                fault = own
            if unit.document.kind == _VALIDATING:
                policy = valid_checks(bound, fault, compile_policy)
        policy = policy or attempt(lambda: compile_policy(_bare(unit.document, binding)), None)
        yield from (reporting(fault, rule) for rule in (policy.rules if policy else ()))

    return Policy(
        unit.ref,
        tuple(rule for binding in unit.companions for rule in rules_for(binding)),
        Wording.BINDING,
        _spec(unit.document).get("failurePolicy") != "Ignore",
        Triggers(admission=bool(unit.companions), background=unit.document.kind == _VALIDATING),
    )


def _bare(policy: Document, binding: Document) -> Unit:
    """A validating policy that passes all that this one is bound to."""
    place = Field(policy, "spec", None)
    actions = readable_actions(place, _spec(binding).get("validationActions"))
    spec = {
        "matchConstraints": widened(place, _spec(policy).get("matchConstraints")),
        "validations": [{"expression": "true"}],
    }
    bound = {
        "matchResources": widened(place, _spec(binding).get("matchResources")),
        "validationActions": ["Deny"] if "Deny" in actions or not actions else actions,
    }
    return Unit(_written(policy, _VALIDATING, spec), (_written(binding, f"{_VALIDATING}Binding", bound),))


def _written(document: Document, kind: str, spec: JsonObject) -> Document:
    body = {
        "apiVersion": f"{NATIVE_GROUP}/v1",
        "kind": kind,
        "metadata": {"name": document.name},
        "spec": spec,
    }
    return replace(document, body=body)


def _spec(document: Document) -> JsonObject:
    return as_object(document.body.get("spec"))
