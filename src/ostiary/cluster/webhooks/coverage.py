"""Turns what rules match into the smallest webhook rules that still send every such request."""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

from msgspec.structs import replace

from ostiary.ir.match import AllOf, AnyOf, Kind, Match, NewOrOld, Not, Operations, Resources, Scoped
from ostiary.ir.routing import may_match
from ostiary.kube.discovery import Served
from ostiary.model import wildcard
from ostiary.model.kinds import guess_plural
from ostiary.model.request import OPERATIONS, Route
from ostiary.model.values import JsonObject

_ANYTHING = Resources(("*",), ("*",), ("*/*",))
_BOTH = frozenset((True, False))


class ResourceOperation(NamedTuple):
    """One operation on one resource, in a webhook rule's terms. `namespaced` holds the scopes."""

    group: str
    version: str
    resource: str
    operation: str
    namespaced: frozenset[bool]

    @property
    def is_wildcard(self) -> bool:
        return "*" in self.group + self.resource


class _Box(NamedTuple):
    """A superset of one alternative of a match."""

    target: Kind | Resources = _ANYTHING
    operations: frozenset[str] = frozenset(OPERATIONS)
    namespaced: frozenset[bool] = _BOTH


class KindResolver:
    """Resolves kinds against one state of discovery."""

    def __init__(self, served: list[Served]) -> None:
        self._routes = [
            Route(each.group, each.version, each.plural, subresource, kind, "CREATE", each.namespaced)
            for item in served
            for each in (item.resource,)
            for subresource, kind in (("", each.kind), *item.subresources.items())
        ]
        self._resolved: dict[Kind, list[tuple[str, str, str]]] = {}
        self._by_name: dict[tuple[str, str], list[Route]] = {}
        for route in self._routes:
            self._by_name.setdefault((route.group, _resource_of(route)), []).append(route)
        self._convertible = [
            key for key, each in self._by_name.items() if len(each) > 1 or key[1] == "events"
        ]

    def cells(self, match: Match) -> frozenset[ResourceOperation]:
        return frozenset(
            cell
            for box in _boxes(match)
            for place, operation in product(self._places(box.target), box.operations)
            # No request has an empty version or resource, and the API server would refuse every webhook for it.
            if all(place[1:])
            and self._can_happen(match, cell := ResourceOperation(*place, operation, box.namespaced))
        )

    def routes(self, group: str, resource: str) -> list[Route]:
        """One for each served version."""
        return self._by_name.get((group, resource), [])

    def routes_of(self, cell: ResourceOperation) -> list[Route]:
        """The served routes of a cell that is no wildcard."""
        return [
            replace(route, operation=cell.operation)
            for route in self.routes(cell.group, cell.resource)
            if cell.version in ("*", route.version)
        ]

    def resources_under(self, cell: ResourceOperation) -> list[tuple[str, str]]:
        """The served resources, with their groups, that a cell names; for a wildcard, those that convert."""
        if not cell.is_wildcard:
            return [(cell.group, cell.resource)] if self.routes(cell.group, cell.resource) else []
        return [
            (group, resource)
            for group, resource in self._convertible
            if _includes(cell, cell._replace(group=group, resource=resource))
        ]

    def scopes(self, cell: ResourceOperation) -> frozenset[bool]:
        """Whether its requests can be namespaced, and whether they can be cluster-scoped."""
        return cell.namespaced & (
            {each.namespaced for each in self.routes(cell.group, cell.resource)} or _BOTH
        )

    def covered(
        self, cells: set[ResourceOperation], others: set[ResourceOperation]
    ) -> set[ResourceOperation] | None:
        """The cells that the others cover, or None if one is covered only in part."""
        by_resource: dict[str, list[ResourceOperation]] = {}
        for other in others:
            by_resource.setdefault(_parts(other)[0], []).append(other)
        found = set()
        for cell in cells:
            resource = _parts(cell)[0]
            near = others if resource == "*" else [*by_resource.get(resource, ()), *by_resource.get("*", ())]
            touching = [other for other in near if other.operation == cell.operation and touches(cell, other)]
            if any(self.covers(other, cell) for other in touching):
                found.add(cell)
            elif touching:
                return None
        return found

    def covers(self, wide: ResourceOperation, cell: ResourceOperation) -> bool:
        # A CRD can gain a version, so there only `*` covers `*`.
        versions = {route.version for route in self.routes(cell.group, cell.resource)}
        only_version = cell.version == "*" and versions == {wide.version} and "." not in cell.group
        return (
            (only_version or wide.version in ("*", cell.version))
            and _includes(wide, cell)
            and self.scopes(cell) <= wide.namespaced
        )

    def _places(self, target: Kind | Resources) -> Iterable[tuple[str, str, str]]:
        if isinstance(target, Resources):
            return product(target.groups, target.versions, target.resources)
        if target not in self._resolved:
            self._resolved[target] = self._resolve(target)
        return self._resolved[target]

    def _resolve(self, kind: Kind) -> list[tuple[str, str, str]]:
        group, version, subresource = (
            "*" if wildcard.has_wildcard(part) else part
            for part in (kind.group, kind.version, kind.subresource)
        )
        suffix = f"/{subresource}" if subresource else ""
        if kind.kind == "*":
            return [(group, version, f"*{suffix}")]
        found = {
            (route.group, version, _resource_of(route)) for route in self._routes if may_match(kind, route)
        }
        if found or wildcard.has_wildcard(kind.kind):
            return sorted(found)
        # Its CRD may come later, and the first object with it, before we could register again.
        return [(group, version, guess_plural(kind.kind) + suffix)]

    def _can_happen(self, match: Match, cell: ResourceOperation) -> bool:
        """Rule out what an exclusion or a resource's scope settles; a wildcard or an unknown resource stays."""
        routes = self.routes_of(cell)
        return not routes or any(
            may_match(match, route) for route in routes if route.subresource or cell.operation != "CONNECT"
        )


def webhook_rules(cells: Iterable[ResourceOperation]) -> list[JsonObject]:
    """Merge cells into rules, in a stable order."""
    scopes: dict[tuple[str, str, str, str], set[bool]] = {}
    for cell in cells:
        scopes.setdefault(cell[:4], set()).update(cell.namespaced)
    operations: dict[tuple[str, str, str, str], set[str]] = {}
    for (group, version, resource, operation), namespaced in scopes.items():
        scope = "*" if namespaced == _BOTH else "Namespaced" if True in namespaced else "Cluster"
        operations.setdefault((group, version, scope, resource), set()).add(operation)
    rules: dict[tuple[object, ...], JsonObject] = {}
    for (group, version, scope, resource), found in sorted(operations.items()):
        ordered = [operation for operation in OPERATIONS if operation in found]
        # The API server refuses a rule in which a wildcard overlaps another resource.
        key = group, version, scope, *ordered, resource if "*" in resource else ""
        blank = {"apiGroups": [group], "apiVersions": [version], "operations": ordered, "scope": scope}
        rules.setdefault(key, blank | {"resources": []})["resources"].append(resource)
    return list(rules.values())


def _parts(cell: ResourceOperation) -> tuple[str, str]:
    return cell.resource.partition("/")[::2]


def touches(left: ResourceOperation, right: ResourceOperation) -> bool:
    pairs = zip((left.group, *_parts(left)), (right.group, *_parts(right)), strict=True)
    return all(one == other or "*" in (one, other) for one, other in pairs)


def common(left: ResourceOperation, right: ResourceOperation) -> ResourceOperation | None:
    """The requests that are in both, if any."""
    scopes = left.namespaced & right.namespaced
    if left.operation != right.operation or not scopes:
        return None
    pairs = zip((*left[:2], *_parts(left)), (*right[:2], *_parts(right)), strict=True)
    parts = []
    for one, other in pairs:
        if one != other and "*" not in (one, other):
            return None
        parts.append(other if one == "*" else one)
    group, version, resource, subresource = parts
    return ResourceOperation(group, version, f"{resource}/{subresource}".rstrip("/"), left.operation, scopes)


def _includes(wide: ResourceOperation, cell: ResourceOperation) -> bool:
    pairs = zip((wide.group, *_parts(wide)), (cell.group, *_parts(cell)), strict=True)
    return all(outer in ("*", inner) for outer, inner in pairs)


def _resource_of(route: Route) -> str:
    return f"{route.resource}/{route.subresource}" if route.subresource else route.resource


def _boxes(match: Match) -> set[_Box]:
    match match:
        case Kind() | Resources():
            return {_Box(match)}
        case Operations(operations):
            return {_Box(operations=_named(operations))}
        case Not(Operations(operations)):
            return {_Box(operations=frozenset(OPERATIONS) - _named(operations))}
        case Scoped(namespaced):
            return {_Box(namespaced=frozenset((namespaced,)))}
        case NewOrOld(part):
            return _boxes(part)
        case AnyOf(parts):
            return {box for part in parts for box in _boxes(part)}
        case AllOf(parts):
            boxes = {_Box()}
            for part in parts:
                boxes = set(_overlaps(boxes, _boxes(part)))
            return boxes
    return {_Box()}


def _named(operations: tuple[str, ...]) -> frozenset[str]:
    return frozenset(each for each in OPERATIONS if each in operations or "*" in operations)


def _overlaps(lefts: set[_Box], rights: set[_Box]) -> Iterator[_Box]:
    for left, right in product(lefts, rights):
        # Either target covers the overlap; the narrower one sends less.
        target = min(left.target, right.target, key=lambda each: (each is _ANYTHING, repr(each).count("*")))
        box = _Box(target, left.operations & right.operations, left.namespaced & right.namespaced)
        if box.operations and box.namespaced:
            yield box
