"""Which of the served resources a policy matches or writes, and so needs the schemas of."""

from collections.abc import Iterator

from msgspec import Struct

from ostiary.cluster.matched import route_of
from ostiary.ir.match import Kind, Resources, leaves
from ostiary.ir.routing import may_match
from ostiary.ir.summary import PolicySummary
from ostiary.kube.discovery import Served
from ostiary.model.kinds import ApiResource

_MAX_RESOURCES = 32
_MAX_NAMES = 1024


class SchemaNeeds(Struct, frozen=True, cache_hash=True):
    """A policy about more resources than the limit, as by a wildcard, is `too_wide` to fetch them all."""

    resources: tuple[ApiResource, ...]
    too_wide: bool


class NeedFinder:
    """For one list of what is served. Most policies name the same few kinds, so each name is looked up once."""

    def __init__(self, served: list[Served]) -> None:
        self.served = served
        self._found: dict[Kind | Resources, list[ApiResource]] = {}

    def of(self, policy: PolicySummary) -> SchemaNeeds:
        found: set[ApiResource] = set()
        too_wide = False
        for named in dict.fromkeys(_named_in(policy)):
            wider = found.union(self._resources(named))
            if len(wider) > _MAX_RESOURCES:
                too_wide = True
            else:
                found = wider
        return SchemaNeeds(tuple(sorted(found, key=lambda each: (each.api_version, each.plural))), too_wide)

    def _resources(self, named: Kind | Resources) -> list[ApiResource]:
        if named not in self._found:
            if len(self._found) >= _MAX_NAMES:
                self._found.clear()
            resources = (each.resource for each in self.served)
            self._found[named] = [each for each in resources if may_match(named, route_of(each, "CREATE"))]
        return self._found[named]


def _named_in(policy: PolicySummary) -> Iterator[Kind | Resources]:
    """A subresource stands for its resource."""
    for rule in policy.rules:
        for leaf in leaves(rule.match):
            if isinstance(leaf, Kind):
                yield Kind(leaf.group, leaf.version, leaf.kind)
            elif isinstance(leaf, Resources):
                plurals = tuple(each.partition("/")[0] for each in leaf.resources)
                yield Resources(leaf.groups, leaf.versions, plurals)
        for written in rule.writes:
            group, _, version = (written.api_version or "*/*").rpartition("/")
            if name := written.resource.partition("/")[0]:
                yield (
                    Kind(group, version, name)
                    if name[0].isupper()
                    else Resources((group,), (version,), (name,))
                )
