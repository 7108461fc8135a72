"""A rule as a snapshot holds it, with its policy and its exceptions, and as one route sees it."""

from collections.abc import Sequence

from msgspec import Struct

from ostiary.backends.python.cache import code_of
from ostiary.backends.python.compiled import CompiledRule
from ostiary.ir.effects import VerifyImages
from ostiary.ir.match import Match
from ostiary.ir.policy import Policy, PolicyException, Rule
from ostiary.ir.routing import confined
from ostiary.model import wildcard
from ostiary.model.result import PolicyRef


class ActiveRule(Struct, frozen=True, eq=False):
    policy: Policy
    rule: Rule
    match: Match
    exceptions: tuple[PolicyException, ...]  # highest priority first

    @property
    def code(self) -> CompiledRule:
        return code_of(self.rule)

    @property
    def relies_on_others(self) -> bool:
        return isinstance(self.rule.effect, VerifyImages) and self.rule.effect.relies_on_others


class RoutedRule(Struct, frozen=True, eq=False):
    """A rule on one route."""

    active: ActiveRule
    policy: PolicyRef
    residual: Match  # what the route leaves of its match
    place: int  # in the order in which the route's rules run


def activate(policy: Policy, exceptions: Sequence[PolicyException]) -> list[ActiveRule]:
    """Prepare a policy's rules, each with the exceptions that name it."""
    ref = policy.ref
    naming = [
        (exception, exempted.rules)
        for exception in exceptions
        for exempted in exception.exempted
        if ref.kind in exempted.kinds and wildcard.matches(exempted.policy, ref.key)
    ]

    def exceptions_of(rule: Rule) -> tuple[PolicyException, ...]:
        found = {
            exception.ref: exception
            for exception, patterns in naming
            if any(wildcard.matches(pattern, rule.name) for pattern in patterns)
        }
        return tuple(found.values())

    return [ActiveRule(policy, rule, confined(ref, rule.match), exceptions_of(rule)) for rule in policy.rules]
