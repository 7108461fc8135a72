"""Finds exceptions that have expired, lift too much, or lift nothing."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from ostiary.dialects.exception_namespaces import DEFAULT_NAMESPACE, counts_from, idle_exception
from ostiary.dialects.exception_standing import missing_names
from ostiary.dialects.units import Unit
from ostiary.ir.match import (
    AllOf,
    AnyOf,
    Kind,
    Labels,
    Match,
    Names,
    NamespaceLabels,
    Namespaces,
    NewOrOld,
    Not,
    Operations,
    Resources,
    Scoped,
)
from ostiary.ir.policy import Policy, PolicyException
from ostiary.tools.linting.conditions import constant_value
from ostiary.tools.linting.problems import Problem


def check_exception(
    exception: PolicyException, unit: Unit, policies: Sequence[Policy], namespaces: Sequence[str], now: float
) -> Iterator[Problem]:
    """`namespaces` are those in which exceptions count, if that is known."""
    origin = exception.origin
    if exception.expires is not None and exception.expires <= now:
        day = datetime.fromtimestamp(exception.expires, UTC).date()
        yield Problem(
            "expired-exception", "warning", f"expired on {day} and lifts nothing; renew or delete it", origin
        )
    conditional = any(constant_value(condition) is not True for condition in exception.conditions)
    if not (conditional or exception.grants or _narrows(exception.match)):
        message = "lifts its rules from every object; add names, namespaces, a selector or a condition"
        yield Problem("broad-exception", "warning", message, origin)
    rules = {policy.ref: [rule.name for rule in policy.rules] for policy in policies}
    missing, lifts_some = missing_names(unit, rules)
    for name in missing if policies else ():
        # Beside a policy that is there, another may just not have been given.
        level = "note" if lifts_some and not name.is_rule else "warning"
        yield Problem("unused-exception", level, name.problem, origin)
    if not counts_from(unit, namespaces or [DEFAULT_NAMESPACE]):
        assumed = f'by default exceptions count only in "{DEFAULT_NAMESPACE}", not in "{unit.ref.namespace}"'
        yield Problem(
            "idle-exception",
            "warning" if namespaces else "note",
            idle_exception(unit) if namespaces else f"{assumed}; move it, or give --exception-namespace",
            origin,
        )


def _narrows(match: Match) -> bool:
    """Tell whether a Match picks some objects of a kind, and not all of them or all but a few."""
    match match:
        case AllOf(parts):
            return any(map(_narrows, parts))
        case AnyOf(parts):
            return all(map(_narrows, parts))
        case NewOrOld(part):
            return _narrows(part)
        case Names(patterns) | Namespaces(patterns):
            return all(pattern.strip("*?") for pattern in patterns)
        case Labels(selector) | NamespaceLabels(selector):
            return bool(selector.requirements)
    return not isinstance(match, Kind | Resources | Operations | Scoped | Not)
