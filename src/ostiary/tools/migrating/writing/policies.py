"""Writes new policies for each rule of a compiled one, and for each rule that autogen derives.

A CEL policy's own autogen cannot stand in for the latter. Kyverno's leaves JSONPatches and ReplicationControllers
out, and fails on a template that has no metadata.
"""

from collections.abc import Iterator, Sequence

from ostiary.analysis.schemas import Schemas
from ostiary.backends.cel.expressions.scope import Findings
from ostiary.backends.cel.unprintable import Unprintable, printing
from ostiary.dialects.units import Unit
from ostiary.ir.effects import Delete, Generate, Mutate, MutateExisting, Validate
from ostiary.ir.match import Kind
from ostiary.ir.policy import Policy, Rule
from ostiary.tools.migrating.writing.deleting import write_deleting
from ostiary.tools.migrating.writing.documents import PolicyDraft, document_of
from ostiary.tools.migrating.writing.generating import write_generating
from ostiary.tools.migrating.writing.migrations import MigratedRule, Migration
from ostiary.tools.migrating.writing.mutating import write_mutating
from ostiary.tools.migrating.writing.rules import RuleSource
from ostiary.tools.migrating.writing.selection import MatchedResources
from ostiary.tools.migrating.writing.validating import write_validating


def write_policy(unit: Unit, policy: Policy, schemas: Schemas, keep_existing_violations: bool) -> Migration:
    """Each rule that cannot be converted gets a refusal of its own."""
    written = [rule for rule in policy.rules if rule.generated_from is None]
    if policy.first_rule_only and len(written) > 1:
        problem = "has no counterpart; give each rule the preconditions that set it apart"
        raise Unprintable(problem, unit.document.origin("spec.applyRules"))

    def source_of(rule: Rule) -> RuleSource:
        found = Findings(schemas)
        matched = MatchedResources(rule.match, found, stored=isinstance(rule.effect, Delete))
        return RuleSource(policy, rule, found, matched, keep_existing_violations)

    migration = Migration(unit, policy, [], [])
    for rule in written:
        name = _name_parts(rule, written)
        try:
            with printing(rule.origin):
                own = source_of(rule)
                migration.rules.append(_migrated(unit, own, name))
                for each in (source_of(each) for each in policy.rules if each.generated_from == rule.name):
                    suffix = _suffix(each.matched.kinds, own.matched.kinds)
                    migration.rules.append(_migrated(unit, each, [*name, suffix]))
        except Unprintable as error:
            migration.refusals.append(error)
    return migration


def _name_parts(rule: Rule, rules: Sequence[Rule]) -> list[str]:
    """Mutating policies run in the order of their names, so theirs carry a number."""
    mutating = [each.name for each in rules if isinstance(each.effect, Mutate)]
    if len(mutating) > 1 and rule.name in mutating:
        return [f"{mutating.index(rule.name) + 1:0{len(str(len(mutating)))}}", rule.name]
    return [rule.name] if len(rules) > 1 else []


def _suffix(derived: Sequence[Kind], original: Sequence[Kind]) -> str:
    return (
        "cronjobs"
        if all(each.kind == "CronJob" for each in derived if each not in original)
        else "controllers"
    )


def _migrated(unit: Unit, source: RuleSource, name: Sequence[str]) -> MigratedRule:
    rule, found = source.rule.name, source.found
    documents = [document_of(unit, draft, found, *name, rule=rule) for draft in list(_drafts(source))]
    return MigratedRule(rule, documents, found, source.matched.kinds)


def _drafts(source: RuleSource) -> Iterator[PolicyDraft]:
    match effect := source.rule.effect:
        case Validate():
            return write_validating(source, effect)
        case Mutate():
            return write_mutating(source, effect)
        case Generate():
            return write_generating(source, effect)
        case Delete():
            return write_deleting(source, effect)
        case MutateExisting():
            raise Unprintable(
                "targets are not converted: in a MutatingPolicy a mutation cannot read its trigger's object"
            )
    raise Unprintable("verifyImages is not converted; write an ImageValidatingPolicy")
