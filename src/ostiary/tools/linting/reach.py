"""Works out which requests a Match can hold for, if any."""

from collections.abc import Iterable
from itertools import product

from ostiary.analysis.schemas import KnownKind, Schemas
from ostiary.analysis.types.given import WHOLE
from ostiary.ir.match import (
    NOTHING,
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
    Resources,
    leaves,
)
from ostiary.ir.routing import narrow
from ostiary.model import wildcard
from ostiary.model.kinds import ApiResource, guess_plural
from ostiary.model.request import OPERATIONS, Route
from ostiary.model.selectors import Selector

_UNNAMED = "\0other"  # what a wildcard covers and nothing names
_MAX_WORLDS = 4096


def routes_to(resource: ApiResource, subresource: str = "") -> list[Route]:
    own = (resource.group, resource.version, resource.plural, subresource, resource.kind)
    return [Route(*own, operation, resource.namespaced) for operation in OPERATIONS]


def known_kinds(match: Match, schemas: Schemas, subresources: Iterable[str] = ("",)) -> list[KnownKind]:
    return [
        kind
        for kind in schemas.kinds
        if any(
            can_hold(match, route)
            for subresource in subresources
            for route in routes_to(kind.resource, subresource)
        )
    ]


def named_routes(match: Match) -> list[Route]:
    """A route for each kind that a Match names, with a made-up name for each wildcard."""
    named: list[tuple[str, str, str, str, str]] = []
    for leaf in leaves(match):
        if isinstance(leaf, Kind):
            named.append((leaf.group, leaf.version, guess_plural(leaf.kind), leaf.subresource, leaf.kind))
        elif isinstance(leaf, Resources):
            for group, version, resource in product(leaf.groups, leaf.versions, leaf.resources):
                plural, _, subresource = resource.partition("/")
                named.append((group, version, plural, subresource, "*"))
    return [
        route
        for group, version, plural, subresource, kind in (
            map(_example, each) for each in named or [("*", "*", "*", "", "*")]
        )
        for namespaced in (True, False)
        for route in routes_to(ApiResource(group, version, kind, plural, namespaced), subresource)
    ]


def is_unknown(route: Route, schemas: Schemas) -> bool:
    """Tell whether a named route may be to something that the schemas do not describe."""
    return route.subresource not in WHOLE or not any(
        route.resource == kind.resource.plural and route.group in (kind.resource.group, _UNNAMED)
        for kind in schemas.kinds
    )


def can_match(match: Match, schemas: Schemas) -> bool:
    unknown = (
        route
        for route in named_routes(match)
        if is_unknown(route, schemas) or route.subresource or route.version != _UNNAMED
    )
    return any(can_hold(match, route) for route in unknown) or bool(known_kinds(match, schemas))


def can_hold(match: Match, route: Route) -> bool:
    """Look for a name, a namespace and outcomes of the other tests with which a Match holds on a route."""
    rest = narrow(match, route)
    if rest == NOTHING:
        return False
    tests = list(dict.fromkeys(leaves(rest, excluded=True)))
    names = _examples([name for test in tests if isinstance(test, Names) for name in test.names])
    namespaces = _examples([name for test in tests if isinstance(test, Namespaces) for name in test.patterns])
    if not route.namespaced and route.resource != "namespaces":
        namespaces = [""]
    others = [test for test in tests if not isinstance(test, Names | Namespaces)]
    if len(names) * len(namespaces) << len(others) > _MAX_WORLDS:
        return True
    return any(
        _holds(rest, name, namespace, dict(zip(others, outcomes, strict=True)))
        for name, namespace in product(names, namespaces)
        for outcomes in product(*map(_outcomes, others))
    )


def _holds(match: Match, name: str, namespace: str, outcomes: dict[Match, bool]) -> bool:
    match match:
        case AllOf(parts):
            return all(_holds(part, name, namespace, outcomes) for part in parts)
        case AnyOf(parts):
            return any(_holds(part, name, namespace, outcomes) for part in parts)
        case Not(part):
            return not _holds(part, name, namespace, outcomes)
        case NewOrOld(part):
            return _holds(part, name, namespace, outcomes)
        case Names(names, wildcards):
            return (
                any(wildcard.matches(each, name) for each in names)
                if wildcards
                else name in names and "*" not in name
            )
        case Namespaces(patterns):
            return any(wildcard.matches(pattern, namespace) for pattern in patterns)
    return outcomes[match]


def _outcomes(test: Match) -> tuple[bool, ...]:
    if isinstance(test, Labels | NamespaceLabels):
        if not test.selector.requirements:
            return (True,)
        if not _can_select(test.selector):
            return (False,)
    return (True, False)


def _can_select(selector: Selector) -> bool:
    exact = [each for each in selector.requirements if each.operator != "Like"]
    for key in {each.key for each in exact}:
        own = [each for each in exact if each.key == key]
        choices = [
            {},
            *({key: value} for value in (_UNNAMED, *(value for each in own for value in each.values))),
        ]
        if not any(all(each.holds(labels) for each in own) for labels in choices):
            return False
    return True


def _example(pattern: str) -> str:
    return pattern.replace("*", _UNNAMED).replace("?", "\0")


def _examples(patterns: list[str]) -> list[str]:
    """A text for each pattern, and for each two with wildcards one that may fit both."""
    open_ended = [_example(pattern) for pattern in patterns if "*" in pattern]
    both = (first + second for first, second in product(open_ended, repeat=2))
    return list(dict.fromkeys((_UNNAMED, *map(_example, patterns), *both)))
