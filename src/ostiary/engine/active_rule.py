"""A rule as a snapshot holds it, with its policy and its exceptions, and as one route sees it."""

from functools import lru_cache

from msgspec import Struct

from ostiary.backends.python.cache import code_of
from ostiary.backends.python.compiled import CompiledRule
from ostiary.engine.exception_index import RuleExceptions
from ostiary.engine.exception_table import ExceptionTable
from ostiary.ir.effects import VerifyImages
from ostiary.ir.match import Match
from ostiary.ir.policy import Policy, Rule
from ostiary.ir.routing import confined
from ostiary.model.result import PolicyRef


class ActiveRule(Struct, frozen=True, eq=False):
    policy: Policy
    rule: Rule
    match: Match
    exceptions: RuleExceptions
    in_background: bool = False  # judges objects that exist, so nobody reads a denial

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
    place: int  # rules run in the order of these


def activate(policy: Policy, exceptions: ExceptionTable) -> list[ActiveRule]:
    """Prepare a policy's rules, each with the exceptions that name it."""
    naming = exceptions.naming(policy.ref)
    return [
        ActiveRule(
            policy, rule, confined(policy.ref, _shared(rule.match)), exceptions.of_rule(naming, rule.name)
        )
        for rule in policy.rules
    ]


@lru_cache(maxsize=1024)
def _shared(match: Match) -> Match:
    """One object for equal matches, so that thousands of rules are sorted by them without comparing any."""
    return match
