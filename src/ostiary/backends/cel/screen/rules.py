"""Turns a policy's rules into their pieces of the screen. It runs in a worker, or offline."""

from ostiary.backends.cel.screen.pieces import Obstacle, RuleScreen
from ostiary.ir.policy import Policy
from ostiary.ir.summary import validation_of
from ostiary.model.result import Action


def screen_policy(policy: Policy) -> tuple[RuleScreen | None, ...]:
    """One for each rule, in order, and None for a rule that can neither deny nor warn when validating."""
    return tuple(
        RuleScreen(obstacle=Obstacle("only its match is screened", "", rule.origin))
        if (validation := validation_of(rule.effect))
        and any(each.actions & (Action.DENY | Action.WARN) for each in (validation, *validation.overrides))
        else None
        for rule in policy.rules
    )
