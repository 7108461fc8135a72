"""Finds rules that match nothing, and rules that match everything and fail closed."""

from collections.abc import Iterator

from ostiary.analysis.schemas import Schemas
from ostiary.documents.fields import suggest
from ostiary.ir.effects import Mutate
from ostiary.ir.match import AllOf, Kind, Match, Operations, Resources, leaves
from ostiary.ir.policy import Policy, Rule
from ostiary.ir.routing import confined
from ostiary.model.kinds import ApiResource
from ostiary.model.result import Wording
from ostiary.model.wildcard import has_wildcard
from ostiary.tools.linting.conditions import constant_value
from ostiary.tools.linting.problems import Problem
from ostiary.tools.linting.reach import can_hold, can_match, routes_to
from ostiary.tools.linting.written import can_deny, written_rules

# Kinds that reach admission although no API server lists them, or that older ones served.
_UNLISTED = ("podsecuritypolicies", "bindings")
_ANY_KIND = ApiResource("\0", "v1", "\0", "\0", namespaced=True)


def check_matches(policy: Policy, schemas: Schemas) -> Iterator[Problem]:
    triggers = policy.triggers
    if triggers.payload or not policy.rules:
        return
    if not (triggers.admission or triggers.background or triggers.schedule):
        yield Problem(
            "never-matches",
            "error",
            "runs neither at admission nor in the background; turn one on",
            policy.origin,
        )
    if policy.wording is Wording.BINDING and not triggers.admission:
        message = "has no binding here, and does nothing without one"
        yield Problem("never-matches", "warning", message, policy.origin)
    for rule in written_rules(policy):
        match = confined(policy.ref, rule.match)
        misnamed = [text for leaf in leaves(rule.match) for text in _misnamed(leaf, schemas)]
        yield from (Problem("unknown-kind", "warning", text, rule.origin) for text in dict.fromkeys(misnamed))
        if reason := _why_unreachable(policy, rule, match, schemas) or _false_condition(rule):
            yield Problem("never-matches", "error", f"can never match: {reason}", rule.origin)
        if (
            can_deny(rule)
            and policy.fail_closed
            and triggers.admission
            and any(can_hold(match, route) for route in routes_to(_ANY_KIND))
        ):
            message = (
                "matches every kind and fails closed, so while it cannot be evaluated every write is denied, "
                "leases and Ostiary's own repairs too; name the kinds, or set failurePolicy: Ignore"
            )
            yield Problem("wildcard-fails-closed", "warning", message, rule.origin)


def _why_unreachable(policy: Policy, rule: Rule, match: Match, schemas: Schemas) -> str:
    if not can_match(rule.match, schemas):
        return "what it excludes covers what it matches, or its parts contradict each other"
    if not can_match(match, schemas):
        return f'this policy sees only namespaced objects in "{policy.ref.namespace}"'
    if isinstance(rule.effect, Mutate) and not can_match(
        AllOf((match, Operations(("CREATE", "UPDATE", "CONNECT")))), schemas
    ):
        return "a DELETE has no object to mutate"
    return ""


def _false_condition(rule: Rule) -> str:
    never = next((each for each in rule.conditions if constant_value(each) is False), None)
    return f"the condition at {never.origin.path or never.name} is always false" if never else ""


def _misnamed(leaf: Match, schemas: Schemas) -> Iterator[str]:
    served = [kind.resource for kind in schemas.kinds]
    if isinstance(leaf, Kind) and not has_wildcard(leaf.kind):
        homes = [each for each in served if each.kind == leaf.kind]
        meant = [each.kind for each in served if leaf.kind.lower() in (each.kind.lower(), each.plural)]
        if not homes and meant:
            yield f'there is no kind "{leaf.kind}"; did you mean "{meant[0]}"?'
        elif (
            not homes
            and has_wildcard(leaf.group)
            and (hint := _typo(leaf.kind, [each.kind for each in served]))
        ):
            yield f'"{leaf.kind}" is not a built-in kind{hint}'
        elif homes and leaf.group in schemas.groups and all(each.group != leaf.group for each in homes):
            yield f'group "{leaf.group}" has no kind "{leaf.kind}"; it is in "{homes[0].group}"'
    elif isinstance(leaf, Resources):
        for plural in (resource.partition("/")[0] for resource in leaf.resources):
            homes = [each for each in served if each.plural == plural]
            if (
                plural == "*"
                or plural in _UNLISTED
                or any(each.group in leaf.groups or "*" in leaf.groups for each in homes)
            ):
                continue
            if plural.islower() and not schemas.groups.issuperset(leaf.groups):
                continue
            hint = (
                f'; it is in group "{homes[0].group}"'
                if homes
                else suggest(plural, (each.plural for each in served))
            )
            groups = ", ".join(f'"{group}"' for group in leaf.groups)
            yield f'there is no resource "{plural}" in group {groups}{hint}'


def _typo(word: str, known: list[str]) -> str:
    """Custom kinds resemble built-in ones, so only a slip of a letter or two counts."""
    from difflib import get_close_matches

    nearest = get_close_matches(
        word, [each for each in known if abs(len(each) - len(word)) < 2], n=1, cutoff=0.88
    )
    return f'; did you mean "{nearest[0]}"?' if nearest else ""
