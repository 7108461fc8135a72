"""Reads a rule's `validate`: which form it has, and what a failure does."""

from collections.abc import Sequence

from ostiary.dialects.classic.expressions import read_message
from ostiary.dialects.classic.judgements import FORMS, only_form, read_judgement
from ostiary.dialects.classic.matching import read_namespace_selector
from ostiary.documents.fields import Field
from ostiary.ir.checks import Check
from ostiary.ir.effects import Override, Validate
from ostiary.ir.match import AllOf, Match, Namespaces
from ostiary.model.result import Action

_FORMS = (*FORMS, "assert", "podSecurity", "cel", "manifests")
_SETTINGS = ("message", "failureAction", "failureActionOverrides", "allowExistingViolations")


def form_of(validate: Field) -> str:
    validate.only(*_FORMS, *_SETTINGS)
    return only_form(validate, _FORMS)


def read_validate(spec: Field, rule: Field) -> Validate:
    """Read any form but `cel` and `manifests`."""
    name, validate = rule["name"].text(), rule["validate"]
    form = form_of(validate)
    if form == "assert":
        from ostiary.dialects.classic.assertions import read_assert

        return validation(spec, validate, [read_assert(rule)], f"Validation rule '{name}' passed.")
    if form != "podSecurity":
        passed = "rule passed" if form == "foreach" else f"validation rule '{name}' passed."
        check = read_judgement(validate, name, read_message(validate["message"]))
        return validation(spec, validate, [check], passed)
    from ostiary.dialects.classic.pod_security import read_pod_security

    return validation(
        spec, validate, [read_pod_security(name, validate[form])], f"Validation rule '{name}' passed."
    )


def validation(spec: Field, validate: Field, checks: Sequence[Check], passed: str) -> Validate:
    overrides = list(read_overrides(spec, validate["failureActionOverrides"]))
    shared = read_overrides(spec, spec["validationFailureActionOverrides"])
    return Validate(
        tuple(checks),
        read_action(spec, validate["failureAction"]),
        tuple(overrides if validate["failureAction"] else overrides + shared),
        # Kyverno judges a CEL rule by the new object alone: its expressions can read oldObject.
        allow_existing_violations=validate["allowExistingViolations"].flag(True) and not validate["cel"],
        pass_message=passed,
    )


def read_action(spec: Field, own: Field) -> Action:
    """A rule's own action, or else the policy's."""
    written = own if own.text() else spec["validationFailureAction"]
    if written.text() == "enforce" or (
        written.text() != "audit" and written.choice(("Audit", "Enforce")) == "Enforce"
    ):
        return Action.DENY
    return Action.AUDIT | Action.WARN if spec["emitWarning"].flag() else Action.AUDIT


def read_overrides(spec: Field, field: Field) -> list[Override]:
    overrides = []
    for item in field:
        item.only("action", "namespaces", "namespaceSelector")
        parts: list[Match] = [Namespaces(item["namespaces"].texts())] if item["namespaces"].value else []
        if item["namespaceSelector"]:
            parts.append(read_namespace_selector(item["namespaceSelector"]))
        if not parts:
            raise item.error("needs namespaces or a namespaceSelector")
        overrides.append(Override(AllOf(tuple(parts)), read_action(spec, item["action"].required())))
    return overrides
