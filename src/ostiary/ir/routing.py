"""Settles as much of a Match as a request's route decides. The front routes by this too."""

from ostiary.ir.match import (
    EVERYTHING,
    NOTHING,
    AllOf,
    AnyOf,
    Kind,
    Match,
    NamespaceLabels,
    Namespaces,
    NewOrOld,
    Not,
    Operations,
    Resources,
    Scoped,
)
from ostiary.model import wildcard
from ostiary.model.kinds import guess_plural
from ostiary.model.request import Route
from ostiary.model.result import PolicyRef

NAME_LABEL = "kubernetes.io/metadata.name"  # which the API server puts on every Namespace


def confined(policy: PolicyRef, match: Match) -> Match:
    """Restrict a namespaced policy's match to its namespace."""
    return AllOf((match, Scoped(True), Namespaces((policy.namespace,)))) if policy.namespace else match


def in_any_namespace(policy: PolicyRef, match: Match) -> Match:
    """A confined match without its namespace's name."""
    return AllOf(match.parts[:-1]) if policy.namespace and isinstance(match, AllOf) else match


def may_match(match: Match, route: Route) -> bool:
    return narrow(match, route) != NOTHING


def may_match_in(match: Match, route: Route, namespace: str) -> bool:
    """For a namespaced route, whose namespace's name settles some more."""
    return may_match(in_namespace(match, namespace), route)


def in_namespace(match: Match, namespace: str) -> Match:
    """What is left to test of a request in this namespace."""
    match match:
        case AllOf(parts) | AnyOf(parts):
            return type(match)(tuple(in_namespace(part, namespace) for part in parts))
        case Not(part) | NewOrOld(part):
            return type(match)(in_namespace(part, namespace))
        case Namespaces(patterns):
            return EVERYTHING if any(wildcard.matches(each, namespace) for each in patterns) else NOTHING
        case NamespaceLabels(selector):
            by_name = [each for each in selector.requirements if each.key == NAME_LABEL]
            if not all(each.holds({NAME_LABEL: namespace}) for each in by_name):
                return NOTHING
            if len(by_name) == len(selector.requirements):
                return EVERYTHING
    return match


def narrow(match: Match, route: Route) -> Match:
    """Return what is left to test on this route: EVERYTHING, NOTHING, or a smaller Match."""
    match match:
        case AllOf(parts):
            return _join(AllOf, parts, route, neutral=EVERYTHING, decisive=NOTHING)
        case AnyOf(parts):
            return _join(AnyOf, parts, route, neutral=NOTHING, decisive=EVERYTHING)
        case Not(part):
            rest = narrow(part, route)
            return NOTHING if rest == EVERYTHING else EVERYTHING if rest == NOTHING else Not(rest)
        case NewOrOld(part):
            rest = narrow(part, route)
            return rest if rest in (EVERYTHING, NOTHING) or route.operation != "UPDATE" else NewOrOld(rest)
    decided = _decide(match, route)
    return match if decided is None else EVERYTHING if decided else NOTHING


def is_namespace(route: Route) -> bool:
    return route.resource == "namespaces" and route.group == ""


def _join(
    join: type[AllOf | AnyOf], parts: tuple[Match, ...], route: Route, neutral: Match, decisive: Match
) -> Match:
    left = []
    for part in parts:
        rest = narrow(part, route)
        if rest == decisive:
            return decisive
        if rest != neutral:
            left.append(rest)
    return left[0] if len(left) == 1 else join(tuple(left))


def _decide(match: Match, route: Route) -> bool | None:
    match match:
        case Kind():
            return _is_kind(match, route)
        case Resources(groups, versions, resources):
            return (
                _listed(route.group, groups)
                and _listed(route.version, versions)
                and any(_is_resource(resource, route) for resource in resources)
            )
        case Operations(operations):
            return _listed(route.operation, operations)
        case Scoped(namespaced):
            return route.namespaced == namespaced
        case NamespaceLabels(selector, if_cluster_scoped):
            if not route.namespaced and not is_namespace(route):
                return if_cluster_scoped
            return None if selector.requirements else True
    return None


def _listed(value: str, values: tuple[str, ...]) -> bool:
    return value in values or "*" in values


def _is_resource(pattern: str, route: Route) -> bool:
    resource, _, subresource = pattern.partition("/")
    return resource in ("*", route.resource) and subresource in ("*", route.subresource)


def _is_kind(pattern: Kind, route: Route) -> bool:
    if not (
        wildcard.matches(pattern.group, route.group)
        and wildcard.matches(pattern.version, route.version)
        and wildcard.matches(pattern.subresource, route.subresource)
    ):
        return False
    if wildcard.matches(pattern.kind, route.kind):
        return True
    # A subresource's review has its own kind (Scale, PodExecOptions); only the plural names its parent.
    plural = pattern.kind.lower() if pattern.kind.endswith("*") else guess_plural(pattern.kind)
    return route.subresource != "" and wildcard.matches(plural, route.resource)
