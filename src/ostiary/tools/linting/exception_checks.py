"""Finds exceptions that have expired, lift too much, or lift nothing."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from ostiary.documents.fields import suggest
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
from ostiary.model import wildcard
from ostiary.tools.linting.conditions import constant_value
from ostiary.tools.linting.problems import Problem


def check_exception(exception: PolicyException, policies: Sequence[Policy], now: float) -> Iterator[Problem]:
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
    for exempted in exception.exempted:
        if wildcard.has_wildcard(exempted.policy):
            message = f'lifts every policy named "{exempted.policy}", future ones too; name each policy'
            yield Problem("broad-exception", "warning", message, origin)
            continue
        named = [
            each for each in policies if each.ref.kind in exempted.kinds and each.ref.key == exempted.policy
        ]
        if policies and not named:
            hint = suggest(exempted.policy, (policy.ref.key for policy in policies))
            yield Problem(
                "unused-exception",
                "note",
                f'names "{exempted.policy}", which is not among these policies{hint}',
                origin,
            )
        rules = [rule.name for policy in named for rule in policy.rules]
        for pattern in exempted.rules if named else ():
            if not any(wildcard.matches(pattern, rule) for rule in rules):
                yield Problem(
                    "unused-exception",
                    "warning",
                    f'"{exempted.policy}" has no rule "{pattern}"{suggest(pattern, rules)}',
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
