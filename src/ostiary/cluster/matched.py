"""Which of a cluster's resources a match is about, and which of them get reports."""

from collections.abc import Iterable

from ostiary.documents.document import Document
from ostiary.ir.match import Match
from ostiary.ir.routing import may_match
from ostiary.kube.discovery import Served
from ostiary.model.kinds import ApiResource
from ostiary.model.request import Route
from ostiary.model.values import dig

# Reporting on these would report on its own work, without end.
_UNREPORTED_GROUPS = ("wgpolicyk8s.io", "openreports.io", "reports.kyverno.io", "events.k8s.io")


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
