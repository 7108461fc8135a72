"""Finds the rules that the suites never drove both ways."""

import os
from collections.abc import Iterable

from ostiary.ir.effects import Delete, Validate, VerifyImages
from ostiary.ir.policy import Policy, Rule
from ostiary.tools.suites.outcome import Exercised, SuiteReport


def rule_key(policy: Policy, rule: Rule) -> tuple[str, str, str]:
    """A pod-controller rule counts as the rule that it was made from."""
    written = rule.name if rule.generated_from is None else rule.generated_from
    return os.path.realpath(policy.origin.file), policy.ref.key, written


def unexercised(policies: Iterable[Policy]) -> dict[tuple[str, str, str], Exercised]:
    return {
        rule_key(policy, rule): Exercised(
            f"{os.path.normpath(policy.origin.file)}:{rule.origin.line or policy.origin.line}",
            isinstance(rule.effect, Validate | VerifyImages | Delete),
        )
        for policy in policies
        for rule in reversed(policy.rules)
    }


def describe_coverage(reports: Iterable[SuiteReport]) -> str:
    rules: dict[tuple[str, str, str], Exercised] = {}
    for report in reports:
        for key, rule in report.rules.items():
            rules.setdefault(key, Exercised(rule.place, rule.judges)).outcomes.update(rule.outcomes)
    gaps = [
        f"  {rule.place}: {f'{policy}/{name}'.removesuffix('/')}: no test makes it {' or '.join(lacking)}"
        for (_, policy, name), rule in sorted(rules.items())
        if (lacking := _lacking(rule))
    ]
    return "\n".join(
        (f"Coverage: {len(rules) - len(gaps)} of {len(rules)} rules were tested both ways", *gaps)
    )


def _lacking(rule: Exercised) -> list[str]:
    """A rule that edits or generates cannot fail, so its other way is to leave a resource alone."""
    return [
        outcome for outcome in ("pass", "fail" if rule.judges else "skip") if outcome not in rule.outcomes
    ]
