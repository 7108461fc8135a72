"""A classic exception as one that names the new policies."""

from collections.abc import Iterator, Sequence

from ostiary.analysis.schemas import ANY, Schemas
from ostiary.backends.cel.checks.conditions import print_conditions
from ostiary.backends.cel.checks.matches import MatchPrinter
from ostiary.backends.cel.destination import Destination
from ostiary.backends.cel.expressions.context import with_bindings
from ostiary.backends.cel.expressions.request import request_printer
from ostiary.backends.cel.expressions.scope import Findings
from ostiary.backends.cel.unprintable import Unprintable
from ostiary.dialects.units import Unit
from ostiary.ir.policy import Exempted, PolicyException
from ostiary.lang.cel.environment import KYVERNO
from ostiary.model import wildcard
from ostiary.model.request import OPERATIONS
from ostiary.tools.migrating.writing.documents import PolicyDraft, document_of
from ostiary.tools.migrating.writing.migrations import MigratedRule, Migration
from ostiary.tools.migrating.writing.rules import comparisons_among
from ostiary.tools.migrating.writing.specs import filled, named_conditions


def write_exception(
    unit: Unit, exception: PolicyException, policies: Sequence[Migration], schemas: Schemas
) -> Iterator[MigratedRule]:
    if exception.grants:
        raise Unprintable("has no counterpart in a CEL exception", unit.document.origin("spec.podSecurity"))
    if exception.warnings:  # A part of it lifts nothing, which its author should hear of.
        raise Unprintable(exception.warnings[0])
    found = Findings(schemas)
    bare = request_printer(found, Destination(KYVERNO, has_variables=False), ANY, OPERATIONS)
    printer = with_bindings(bare, exception.bindings)
    conditions = print_conditions(printer, comparisons_among(exception.conditions))
    tests = {"match": MatchPrinter(printer).test(exception.match)}
    tests |= {f"condition-{at}": test for at, test in enumerate(conditions, 1)}
    references = [
        {"kind": document["kind"], "name": document["metadata"]["name"]}
        for exempted in exception.exempted
        for rule in _exempted_rules(exempted, policies)
        for document in rule.documents
    ]
    if references:
        spec = filled({"policyRefs": references, "matchConditions": named_conditions(tests)})
        yield MigratedRule("", [document_of(unit, PolicyDraft("PolicyException", spec), found)], found)


def _exempted_rules(exempted: Exempted, policies: Sequence[Migration]) -> list[MigratedRule]:
    name = exempted.policy
    policy = next(
        (each for each in policies if each.unit.ref.key == name and not each.unit.is_exception), None
    )
    if policy is None or policy.refusals:
        raise Unprintable(
            f'"{name}" is not among the converted policies; convert an exception together with its policy'
        )
    if policy.unit.ref.namespace:
        raise Unprintable(f'"{name}" is namespaced, and a CEL exception would go by its name alone')
    return [
        rule for rule in policy.rules if any(wildcard.matches(each, rule.rule) for each in exempted.rules)
    ]
