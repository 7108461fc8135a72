"""Finds the versions to which the API server must convert requests for a rule.

Within one webhook it converts only if no rule at all names the client's version. So the shared webhooks
take requests as they were sent, and each version that some rule needs instead has a webhook of its own.
"""

import json
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from ostiary.cluster.webhooks.coverage import KindResolver, ResourceOperation
from ostiary.ir.match import AllOf, Match, Unconverted
from ostiary.ir.routing import may_match
from ostiary.model.request import Route

_EVENT_GROUPS = ("", "events.k8s.io")  # the one resource that two groups serve


class TargetVersion(NamedTuple):
    """A version to convert to. `preferred` are those that a policy which names several gets sooner."""

    version: str
    preferred: tuple[str, ...]
    groups: tuple[str, ...] = ()  # its group, where another serves the same objects

    def condition(self) -> str:
        """True of a request that the client sent otherwise."""
        fields = [("version", self.version), *(("group", group) for group in self.groups)]
        return " || ".join(f"request.requestResource.{key} != {json.dumps(value)}" for key, value in fields)


def conversions(
    coverage: KindResolver, match: Match, cell: ResourceOperation, *, only_served: bool
) -> Iterator[tuple[TargetVersion, ResourceOperation]]:
    """For one of the match's cells. Without `only_served`, also to a version that discovery does not list."""
    if _is_exact(match):
        return
    names = coverage.resources_under(cell)
    is_concrete = "*" not in cell.group + cell.version + cell.resource
    if not names and is_concrete and _is_custom(cell.group) and not only_served:
        yield TargetVersion(cell.version, ()), cell
    for group, resource in names:
        own = coverage.routes(group, resource)
        twins = _EVENT_GROUPS if resource == "events" and group in _EVENT_GROUPS else ()
        served = [route for each in twins for route in coverage.routes(each, resource)] or own
        versions = sorted(route.version for route in own)
        # A CRD can gain a version, and its first object come, before we could register again.
        may_grow = is_concrete and _is_custom(group)
        if not may_grow and all(_takes(match, route, cell) for route in served):
            continue
        named = [route.version for route in own if _takes(match, route, cell)]
        # A CRD converts to versions that it no longer serves, too.
        if is_concrete and "." in group and cell.version not in versions and not only_served:
            named.append(cell.version)
        for version in named:
            preferred = versions[: versions.index(version)] if version in versions else versions
            destination = TargetVersion(version, tuple(preferred), (group,) if twins else ())
            yield destination, cell._replace(group=group, version=version, resource=resource)


def _takes(match: Match, route: Route, cell: ResourceOperation) -> bool:
    return may_match(match, replace(route, operation=cell.operation))


def _is_exact(match: Match) -> bool:
    return isinstance(match, Unconverted) or (isinstance(match, AllOf) and any(map(_is_exact, match.parts)))


def _is_custom(group: str) -> bool:
    return "." in group and not group.endswith(".k8s.io")
