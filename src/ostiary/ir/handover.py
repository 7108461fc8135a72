"""Decides which requests the gateway must hand to the controller, because no watch shows them."""

from collections.abc import Iterator

from ostiary.ir.match import AllOf, AnyOf, Kind, Match, NewOrOld, Operations, Resources
from ostiary.ir.routing import may_match
from ostiary.ir.summary import Phase, RuleSummary
from ostiary.model.request import Route
from ostiary.model.wildcard import has_wildcard


def is_handed_over(rule: RuleSummary, route: Route) -> bool:
    return (
        Phase.PLAN in rule.phases
        and may_match(rule.match, route)
        and needs_request(rule, route.operation, route.subresource)
    )


def needs_request(rule: RuleSummary, operation: str, subresource: str) -> bool:
    """For a rule that generates or changes stored objects, and a request that it matches."""
    if operation == "DELETE":
        return fires_on_delete(rule.match)
    return subresource != "" or operation == "CONNECT" or not is_watched(rule)


def is_watched(rule: RuleSummary) -> bool:
    """Tell whether watches trigger the rule."""
    return not rule.needs_admission and names_its_kinds(rule.match)


def names_its_kinds(match: Match) -> bool:
    """A match for any kind would need a watch of everything."""
    names = [name for part in _wanted(match) for name in _kind_names(part)]
    return bool(names) and not any(map(has_wildcard, names))


def fires_on_delete(match: Match) -> bool:
    """A deletion is a trigger only for a rule that asks for it by name."""
    return any(isinstance(part, Operations) and "DELETE" in part.operations for part in _wanted(match))


def matches_more_than_objects(match: Match) -> bool:
    """Tell whether it matches deletions or subresources, which leave no trace in a stored object."""
    return fires_on_delete(match) or any(
        (isinstance(part, Kind) and part.subresource != "")
        or (isinstance(part, Resources) and any("/" in resource for resource in part.resources))
        for part in _wanted(match)
    )


def _wanted(match: Match) -> Iterator[Match]:
    """The parts of a match that include requests, without those that exclude them."""
    if isinstance(match, AllOf | AnyOf):
        for part in match.parts:
            yield from _wanted(part)
    elif isinstance(match, NewOrOld):
        yield from _wanted(match.part)
    else:
        yield match


def _kind_names(part: Match) -> list[str]:
    if isinstance(part, Resources):
        return [resource.partition("/")[0] for resource in part.resources]
    return [part.kind] if isinstance(part, Kind) else []
