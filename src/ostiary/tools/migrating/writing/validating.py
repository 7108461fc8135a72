"""A validate rule as ValidatingPolicies."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ostiary.analysis.reads import paths_read
from ostiary.analysis.walk import find, jmespath_nodes, walk
from ostiary.backends.cel.checks.conditions import print_conditions
from ostiary.backends.cel.checks.judgements import print_check
from ostiary.backends.cel.expressions.printer import Printer
from ostiary.backends.cel.expressions.request import OPERATION
from ostiary.backends.cel.text.code import FALSE, TRUE, Code, all_of, among, branch, guarded, negate
from ostiary.backends.cel.text.layout import lay_out
from ostiary.backends.cel.text.syntax import typed_as_bool
from ostiary.backends.cel.unprintable import Unprintable
from ostiary.ir.checks import Check
from ostiary.ir.effects import Validate
from ostiary.ir.judgements import Judgement, Matches
from ostiary.ir.match import Annotations, Labels, Match, Not, Operations
from ostiary.ir.policy import Rule
from ostiary.ir.validations import Holds
from ostiary.lang.jmespath import tree
from ostiary.model.result import Action
from ostiary.model.values import JsonObject
from ostiary.tools.migrating.writing.copied_cel import (
    copied_annotations,
    copied_validations,
    copied_variables,
)
from ostiary.tools.migrating.writing.documents import PolicyDraft
from ostiary.tools.migrating.writing.gates import gates_of, operations_of
from ostiary.tools.migrating.writing.messages import message_of
from ostiary.tools.migrating.writing.rules import WRITES, RuleSource
from ostiary.tools.migrating.writing.selection import cover_ephemeral_containers
from ostiary.tools.migrating.writing.specs import (
    filled,
    named_conditions,
    switches,
    variables_of,
    without_autogen,
)

_ACTIONS = {Action.DENY: "Deny", Action.AUDIT: "Audit", Action.WARN: "Warn"}


class _Enforcement(NamedTuple):
    """An action, for the requests that meet all of `where`."""

    label: str
    action: Action
    where: list[Match]


def write_validating(source: RuleSource, validate: Validate) -> Iterator[PolicyDraft]:
    check = _check_to_print(validate)
    for enforcement in _enforcements(validate):
        operations = operations_of(source, _operations_worth_listing(source, check, enforcement.action))
        groups = {"": operations}
        if "DELETE" in operations and check and _reads_object(source.rule):
            # On DELETE the classic rule reads the old object. A policy of its own keeps that plain to read.
            rest = [each for each in operations if each != "DELETE"]
            groups = {"": rest, "on-delete" * bool(rest): ["DELETE"]}
        for suffix, group in groups.items():
            if group and (spec := _spec(source, validate, group, enforcement)):
                yield PolicyDraft("ValidatingPolicy", spec, f"{enforcement.label}-{suffix}")


def _check_to_print(validate: Validate) -> Check | None:
    """A classic rule has one, unless it is in CEL already."""
    return next((each for each in validate.checks if not isinstance(each, Holds)), None)


def _enforcements(validate: Validate) -> Iterator[_Enforcement]:
    passed: list[Match] = []
    for at, override in enumerate(validate.overrides, 1):
        yield _Enforcement(f"override-{at}", override.actions, [*passed, override.match])
        passed.append(Not(override.match))
    yield _Enforcement("", validate.actions, passed)


def _operations_worth_listing(source: RuleSource, check: Check | None, action: Action) -> list[str]:
    """Unless the rule asks for them: an audit of a deletion leaves no trace, and only subresources are connected to."""
    connects = any(kind.subresource for kind in source.matched.kinds)
    if isinstance(check, Matches):  # A deletion has no object to match.
        return [*WRITES, *["CONNECT"] * connects]
    named = {name for each in find(source.matched.included, Operations) for name in each.operations}
    deletes = (
        action is not Action.AUDIT or "DELETE" in named or ("request", "operation") in paths_read(source.rule)
    )
    return [*WRITES, *["DELETE"] * deletes, *["CONNECT"] * (connects or "CONNECT" in named)]


def _reads_object(rule: Rule) -> bool:
    names = {node.name for node, _ in jmespath_nodes(rule) if isinstance(node, tree.Name)}
    selects = any(isinstance(node, Labels | Annotations) for node, _ in walk(rule.match))
    return selects or not names.isdisjoint(("request.object", "images"))


def _spec(
    source: RuleSource, validate: Validate, operations: Sequence[str], enforcement: _Enforcement
) -> JsonObject | None:
    printer, risks = source.printer(operations), source.found.risks
    conditions, guard = gates_of(source, printer, operations)
    can_err = source.found.risks > risks
    matches = source.matched.matches(printer, operations)
    conditions += named_conditions(
        {f"override-{at}": matches.test(each) for at, each in enumerate(enforcement.where, 1)}
    )
    if check := _check_to_print(validate):
        passes = typed_as_bool(guarded(guard, print_check(printer, check)))
        if passes is TRUE and operations == ["DELETE"] and not can_err:
            return None
        if Action.DENY in enforcement.action and validate.allow_existing_violations:
            passes = _sparing_existing(source, printer, check, passes, operations)
        assert isinstance(check, Judgement)  # No other is printed.
        validations = [{"expression": lay_out(passes.text)} | message_of(printer, source.rule.name, check)]
    else:
        validations = _copied(source, validate, guard)
    annotations = source.annotations(printer) + copied_annotations(source.rule)
    variables = variables_of(printer) + copied_variables(source.rule)
    constraints, triggers = source.matched.constraints(operations), source.policy.triggers
    cover_ephemeral_containers(constraints, [conditions, variables, validations])
    scanned = triggers.background and "CREATE" in operations
    return filled(
        {
            "validationActions": [name for flag, name in _ACTIONS.items() if flag in enforcement.action],
            **source.settings(),
            "evaluation": switches(admission=triggers.admission and None, background=scanned and None),
            **without_autogen(constraints),
            "matchConstraints": constraints,
            "matchConditions": conditions,
            "variables": variables,
            "validations": validations,
            "auditAnnotations": annotations,
        }
    )


def _copied(source: RuleSource, validate: Validate, guard: Code) -> list[JsonObject]:
    if source.rule.for_each or guard is not TRUE:
        raise Unprintable(
            "a CEL rule with params, or with preconditions that need a lookup, is not converted"
        )
    if not source.policy.fail_closed:
        source.found.notes[
            "an error in a cel rule was a failure, and is now ignored under failurePolicy: Ignore"
        ] = True
    return copied_validations(source.rule, validate)


def _sparing_existing(
    source: RuleSource, printer: Printer, check: Check, passes: Code, operations: Sequence[str]
) -> Code:
    """An update is let through if the old object, were it created now, would fail too."""
    if not (source.keep_existing_violations and "UPDATE" in operations and operations_of(source, ["CREATE"])):
        return passes
    assert printer.variables is not None
    printer.variables["compliant"] = passes
    old = replace(source.printer(["UPDATE"], of_old=True), variables=printer.variables)
    applied = all_of(
        *source.matched.conditions(old, ["CREATE"]).values(), *print_conditions(old, source.preconditions)
    )
    failed = all_of(applied, negate(print_check(old, check)))
    if failed is FALSE:
        del printer.variables["compliant"]
        return passes
    printer.variables["violatedBefore"] = all_of(among(OPERATION, ["UPDATE"]), failed)
    return branch(Code("variables.compliant"), TRUE, Code("variables.violatedBefore"))
