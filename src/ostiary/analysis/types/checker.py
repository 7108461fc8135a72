"""The one type check of a policy, which `lint`, the policy webhook and `doctor` share."""

from collections.abc import Iterator

from msgspec.structs import replace

from ostiary.analysis.schemas import Schemas
from ostiary.analysis.types.findings import NOT_CHECKED, UNKNOWN_FIELD, TypeFinding
from ostiary.analysis.types.kyverno_cel import kyverno_refusals
from ostiary.analysis.types.rules import check_rule
from ostiary.analysis.types.spelling import Spelling
from ostiary.analysis.types.survey import OutOfSteps, Steps, Survey
from ostiary.analysis.types.table import TypeTable
from ostiary.analysis.types.variants import UNKNOWN
from ostiary.ir.match import AnyOf
from ostiary.ir.policy import Policy, Rule
from ostiary.model.result import Wording

MAX_FINDINGS = 50
MAX_STEPS = 200_000


def check_types(policy: Policy, schemas: Schemas) -> list[TypeFinding]:
    """Give what is found, with what is certain first. Past MAX_STEPS the rest of a policy is left unchecked."""
    found: dict[tuple[object, ...], TypeFinding] = {}
    try:
        for finding in _findings(policy, schemas):
            key = (finding.origin, finding.problem)
            if finding.certain or key not in found:
                found[key] = finding
    except (OutOfSteps, RecursionError):
        problem = "is too large for its types to be checked in full"
        found = {(): TypeFinding(NOT_CHECKED, False, problem, "split it", policy.origin)} | found
    return sorted(found.values(), key=lambda finding: not finding.certain)[:MAX_FINDINGS]


def _findings(policy: Policy, schemas: Schemas) -> Iterator[TypeFinding]:
    table, steps = TypeTable(schemas), Steps(MAX_STEPS)
    spelling = Spelling("\n".join((policy.text, *map(_prose, policy.annotations.items()))))

    def survey(rule: Rule) -> list[TypeFinding]:
        subject = UNKNOWN if policy.triggers.payload else table.matched(rule.match)
        found = Survey(table, spelling, steps, subject, generic=policy.wording is Wording.CONSTRAINT)
        check_rule(found, rule)
        return list(found.findings())

    rules = [rule for rule in policy.rules if not (rule.broken or rule.over or rule.expansion)]
    if not rules:  # It is only about generated objects, and each of its rules has the same expressions.
        rules = [
            replace(rule, match=rule.expansion.match, generated_from=None)
            for rule in policy.rules[:1]
            if rule.expansion and not rule.broken
        ]
    if (
        policy.wording is Wording.BINDING and rules
    ):  # Each binding has a rule, and all have the same expressions.
        rules = [replace(rules[0], match=AnyOf(tuple(rule.match for rule in rules)))]
    clean = set()
    for rule in rules:
        if rule.generated_from is None:
            findings = survey(rule)
            yield from findings
            if policy.ref.group in ("kyverno.io", "policies.kyverno.io"):
                yield from kyverno_refusals(rule, steps)
            if not any(each.check == UNKNOWN_FIELD for each in findings):
                clean.add(rule.name)
    # A rule that is right for Pods may read what a controller's template lacks. One derived rule tells of all.
    for rule in rules:
        if rule.generated_from in clean:
            clean.remove(rule.generated_from)
            yield from (_of_autogen(each) for each in survey(rule) if each.check == UNKNOWN_FIELD)


def _prose(annotation: tuple[str, str]) -> str:
    """A description names fields too. The annotation in which kubectl repeats the policy tells nothing new."""
    key, text = annotation
    return "" if key.endswith("last-applied-configuration") else text


def _of_autogen(finding: TypeFinding) -> TypeFinding:
    return replace(finding, certain=False, problem=f"in the rule for Pod controllers, {finding.problem}")
