"""Says whether the API server could admit a policy's compliant writes by itself."""

from enum import StrEnum

from ostiary.backends.cel.screen.rules import screen_policy
from ostiary.ir.policy import Policy
from ostiary.ir.summary import Phase, phases_of
from ostiary.tools.linting.problems import Problem


class Screening(StrEnum):
    SCREENED = "screened"
    OBSTRUCTED = "not screened"
    MUTATING = "not screened, since a mutation always needs the gateway"
    HARMLESS = "in no need of a screen, since they block no write"


def check_screen(policy: Policy) -> tuple[Screening, list[Problem]]:
    if not policy.triggers.admission or policy.triggers.payload:
        return Screening.HARMLESS, []
    screens = list(filter(None, screen_policy(policy)))
    # A rule for Pod controllers has the obstacle of the rule for Pods, in other words.
    by_place = {each.obstacle.origin: each.obstacle for each in reversed(screens) if each.obstacle}
    problems = [
        Problem(
            "not-screened",
            "note",
            "compliant writes may need the gateway: "
            + (f"`{each.expression}`: {each.reason}" if each.expression else each.reason),
            origin if origin.subject else policy.origin,
        )
        for origin, each in by_place.items()
    ]
    if problems:
        return Screening.OBSTRUCTED, problems
    if any(Phase.MUTATE in phases_of(rule.effect) for rule in policy.rules):
        return Screening.MUTATING, []
    return Screening.SCREENED if screens else Screening.HARMLESS, []
