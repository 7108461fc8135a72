"""Carries out each kind of effect, once its rule has been let through."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

from msgspec.structs import replace

from ostiary.backends.python.compiled import CompiledEdit, CompiledRule
from ostiary.engine.active_rule import ActiveRule
from ostiary.engine.failed_fields import failed_fields
from ostiary.engine.gates import unmet_condition
from ostiary.ir.effects import Mutate, MutateExisting, Validate
from ostiary.lang.scope import BUDGET, Context, Scope
from ostiary.model.errors import EvalError
from ostiary.model.result import Change, Finding, Status
from ostiary.model.values import Json, dig, equal

HARMLESS = (Status.PASS, Status.SKIP)

# Builds the rule's scope anew for another context.
Rescope: TypeAlias = Callable[[Context], Scope]


def judge(
    effect: Validate, code: CompiledRule, scope: Scope, denying: ActiveRule | None = None
) -> list[Finding]:
    """Run the checks. A failure or an error hides any check that passed or was skipped.

    For a rule that is `denying`, a failure names its fields.
    """
    faults: list[Finding] = []
    remarks: list[Finding] = []
    passed = not code.checks
    for written, check in zip(effect.checks, code.checks, strict=True):
        try:
            value = check.test.run(scope)
            findings = () if value is True else check.report(scope, value)
            passed = passed or value is True
        except EvalError as error:
            findings = (Finding(Status.ERROR, str(error)),)
        if denying and len(findings) == 1 and findings[0].status is Status.FAIL:
            findings = (replace(findings[0], fields=failed_fields(denying, written, scope, value)),)
        for finding in findings:
            (remarks if finding.status in HARMLESS else faults).append(finding)
        if faults and effect.stop_at_first_failure:
            break
    if faults:
        return faults
    return [Finding(Status.PASS, effect.pass_message)] if passed else remarks[:1]


def edit(steps: Sequence[CompiledEdit], scope: Scope, rescope: Rescope) -> Json:
    """Apply steps to the request's object, each in a scope that shows the last one's output."""
    subject = scope.context.request.object
    for step in steps:
        context = scope.context
        if subject is not context.request.object:
            scope = rescope(context.about(context.request.with_object(subject)))
        subject = _applied(step, scope, subject)
    return subject


def mutate_request(effect: Mutate, code: CompiledRule, scope: Scope, rescope: Rescope) -> Finding:
    before = scope.context.request.object
    after = edit(code.edits, scope, rescope)
    if not equal(before, after):
        return _changed(before, after, effect.pass_message)
    if effect.passes_unchanged:
        return Finding(Status.PASS, effect.pass_message)
    return Finding(Status.SKIP, "no patches applied")


def mutate_targets(effect: MutateExisting, code: CompiledRule, scope: Scope) -> Iterator[Finding]:
    """Yield one finding per target; one target's error leaves the others' plans standing."""
    for target in code.targets:
        layers = target.layers
        for before in target.select.run(scope):
            scope.context.budget = BUDGET
            try:
                inner = scope.child({target.bind_as: before}).bind(layers)
                if unmet_condition(target.conditions, inner):
                    yield Finding(Status.SKIP, "preconditions not met")
                    continue
                after = before
                for step in code.edits:
                    after = _applied(step, inner, after)
                    inner = scope.child({target.bind_as: after}).bind(layers)
            except EvalError as error:
                yield Finding(Status.ERROR, str(error))
                continue
            if equal(before, after):
                yield Finding(Status.SKIP, "no patches applied")
            else:
                yield _changed(before, after, effect.pass_message)


def _applied(step: CompiledEdit, scope: Scope, subject: Json) -> Json:
    edited = step(scope, subject)
    if isinstance(subject, dict) and not isinstance(edited, dict):
        raise EvalError("the mutation replaced the whole object with something that is not an object")
    return edited


def _changed(before: Json, after: Json, message: str) -> Finding:
    if not message:
        name, namespace = dig(after, "metadata", "name") or "", dig(after, "metadata", "namespace")
        message = f"mutated {dig(after, 'kind')}/{name}" + (f" in namespace {namespace}" if namespace else "")
    return Finding(Status.PASS, message, plans=(Change(before, after),))
