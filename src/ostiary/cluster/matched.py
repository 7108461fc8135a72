"""Which of a cluster's resources a match is about, and which of them get reports."""

from collections.abc import Iterable
from functools import lru_cache, partial

from ostiary.documents.document import Document
from ostiary.ir.match import Match
from ostiary.ir.routing import in_any_namespace, may_match
from ostiary.kube.discovery import Served
from ostiary.model.kinds import ApiResource
from ostiary.model.request import Route
from ostiary.model.result import PolicyRef
from ostiary.model.values import dig

# Reporting on these would report on its own work, without end.
_UNREPORTED_GROUPS = ("wgpolicyk8s.io", "openreports.io", "reports.kyverno.io", "events.k8s.io")
_REMEMBERED_MATCHES = 16384


def is_reported(group: str, kind: str) -> bool:
    return group not in _UNREPORTED_GROUPS and (group, kind) != ("", "Event")


def wants_reports(policy: Document) -> bool:
    return "reports.kyverno.io/disabled" not in (dig(policy.body, "metadata", "labels") or ())


def route_of(resource: ApiResource, operation: str) -> Route:
    return Route(
        resource.group, resource.version, resource.plural, "", resource.kind, operation, resource.namespaced
    )


def matched_resources(match: Match, served: Iterable[Served]) -> list[ApiResource]:
    """The listable resources whose stored objects may match, each in one version."""
    found: dict[tuple[str, str], ApiResource] = {}
    for each in sorted(served, key=lambda each: not each.preferred):
        resource = each.resource
        if "list" in each.verbs and any(
            may_match(match, route_of(resource, operation)) for operation in ("CREATE", "UPDATE")
        ):
            found.setdefault((resource.group, resource.kind), resource)
    # Two API groups serve the same Events.
    if ("", "Event") in found:
        found.pop(("events.k8s.io", "Event"), None)
    return list(found.values())


class ResourceMatcher:
    """Remembers `matched_resources`, which is too slow to repeat for every rule when one policy changes."""

    def __init__(self, served: list[Served]) -> None:
        self.served = served
        self._matched = lru_cache(maxsize=_REMEMBERED_MATCHES)(partial(matched_resources, served=served))

    def resources(self, policy: PolicyRef, match: Match) -> list[ApiResource]:
        return self._matched(in_any_namespace(policy, match))  # Many tenants have one policy.
