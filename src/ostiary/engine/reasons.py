"""Says in words which part of a Match decided it."""

from collections.abc import Iterable

from ostiary.engine.matching import matches, namespace_of
from ostiary.ir.match import (
    AllOf,
    Annotations,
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
    Roles,
    Scoped,
    Subjects,
)
from ostiary.ir.routing import is_namespace
from ostiary.lang.scope import Context
from ostiary.model.values import Json, dig


def deciding_reasons(match: Match, context: Context) -> list[str]:
    """Give the facts that make a Match hold, or those that keep it from holding."""
    held = matches(match, context)
    match match:
        case AllOf(parts) | AnyOf(parts):
            deciding = [part for part in parts if matches(part, context) == held]
            if held == isinstance(match, AnyOf):  # One part is enough.
                deciding = deciding[:1]
            reasons = [reason for part in deciding for reason in deciding_reasons(part, context)]
            return list(dict.fromkeys(reasons)) or ([] if held else ["it lists nothing to match"])
        case Not(part):
            return (
                [] if held else [f"excluded: {' and '.join(deciding_reasons(part, context)) or 'everything'}"]
            )
        case NewOrOld(part):
            return (
                deciding_reasons(part, context)
                if matches(part, context) == held
                else ["the old object matches"]
            )
    return [_describe(match, context, "" if held else "not ")]


def _describe(match: Match, context: Context, negation: str) -> str:
    request, route = context.request, context.request.route
    suffix = f"/{route.subresource}" if route.subresource else ""
    match match:
        case Kind(group, version, kind, subresource):
            wanted = "/".join(part for part in (group, version) if part not in ("", "*"))
            wanted = "/".join(part for part in (wanted, kind, subresource) if part)
            seen = "/".join(part for part in (route.group, route.version, route.kind) if part)
            return f"kind {seen}{suffix} is {negation}{wanted}"
        case Resources(groups, versions, resources):
            seen = "/".join(part for part in (route.group, route.version, route.resource) if part)
            where = f"groups {_listing(groups)}, versions {_listing(versions)}"
            return f"resource {seen}{suffix} is {negation}in {_listing(resources)} of {where}"
        case Operations(operations):
            return f"operation {route.operation} is {negation}in {_listing(operations)}"
        case Scoped(namespaced):
            return f"the object is {negation}{'namespaced' if namespaced else 'cluster-scoped'}"
        case Names(names):
            return f'name "{request.name}" is {negation}in {_listing(names)}'
        case Namespaces(patterns):
            return f'namespace "{request.namespace}" is {negation}in {_listing(patterns)}'
        case Labels(selector):
            return f"labels {_pairs(request.subject, 'labels')} are {negation}selected by {selector}"
        case Annotations(pairs):
            wanted = _listing(f"{key}={value}" for key, value in pairs)
            return f"annotations {_pairs(request.subject, 'annotations')} do {negation}include {wanted}"
        case NamespaceLabels(selector):
            if not route.namespaced and not is_namespace(route):
                return f"a cluster-scoped object is {negation}selected by a namespace selector"
            return f"namespace labels {_pairs(namespace_of(context), 'labels')} are {negation}selected by {selector}"
        case Subjects(usernames, groups):
            user = dig(request.raw, "userInfo", "username") or ""
            return (
                f'user "{user}" is {negation}among users {_listing(usernames)} or groups {_listing(groups)}'
            )
        case Roles(roles, cluster_roles):
            return f"the user is {negation}bound to one of {_listing(roles + cluster_roles)}"
    return f"the request was {negation}made in this API version (matchPolicy: Exact)"


def _listing(items: Iterable[str]) -> str:
    return "[" + ", ".join(item or '""' for item in items) + "]"


def _pairs(subject: Json, field: str) -> str:
    return _listing(f"{key}={value}" for key, value in (dig(subject, "metadata", field) or {}).items())
