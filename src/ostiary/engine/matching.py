"""Tests the part of a Match that depends on the object, the namespace or the user."""

from ostiary.ir.match import (
    EVERYTHING,
    AllOf,
    Annotations,
    AnyOf,
    Labels,
    Match,
    Names,
    NamespaceLabels,
    Namespaces,
    NewOrOld,
    Not,
    Roles,
    Subjects,
    Unconverted,
)
from ostiary.ir.routing import is_namespace, narrow
from ostiary.lang.scope import Context
from ostiary.model import wildcard
from ostiary.model.lookups import Question, UserRoles
from ostiary.model.request import Request
from ostiary.model.roles import naming_their_namespace, roles_for
from ostiary.model.values import Json, dig


def matches(match: Match, context: Context) -> bool:
    """Test a whole Match."""
    rest = narrow(match, context.request.route)
    return rest == EVERYTHING or holds(rest, context)


def holds(match: Match, context: Context) -> bool:
    """Test what `narrow` left."""
    return _TESTS[type(match)](match, context)  # type: ignore[no-any-return]


def namespace_of(context: Context) -> Json:
    """The Namespace whose labels count for a request."""
    request = context.request
    if is_namespace(request.route):
        return request.subject
    # The API server puts this label on every Namespace, so it is known even offline.
    return context.namespace_object() or {
        "metadata": {"labels": {"kubernetes.io/metadata.name": request.namespace}}
    }


def _all_of(match: AllOf, context: Context) -> bool:
    return all(holds(part, context) for part in match.parts)


def _any_of(match: AnyOf, context: Context) -> bool:
    return any(holds(part, context) for part in match.parts)


def _not(match: Not, context: Context) -> bool:
    return not holds(match.part, context)


def _new_or_old(match: NewOrOld, context: Context) -> bool:
    if holds(match.part, context):
        return True
    request = context.request
    return request.old_object is not None and holds(
        match.part, context.about(request.with_object(request.old_object))
    )


def _unconverted(_: Unconverted, context: Context) -> bool:
    raw = context.request.raw
    return raw.get("requestResource") in (None, raw["resource"])


def _names(match: Names, context: Context) -> bool:
    request = context.request
    if not match.wildcards:
        return request.name in match.names
    return _any_pattern(
        match.names, request.name or str(dig(request.subject, "metadata", "generateName") or "")
    )


def _namespaces(match: Namespaces, context: Context) -> bool:
    request = context.request
    return _any_pattern(match.patterns, request.name if is_namespace(request.route) else request.namespace)


def _labels(match: Labels, context: Context) -> bool:
    request, selector = context.request, match.selector
    if not match.or_old or not selector.requirements:
        return selector.selects(request.subject)
    # What has no metadata, such as an exec's options, cannot be selected even by an absent label.
    return any(
        dig(subject, "metadata") is not None and selector.selects(subject)
        for subject in (request.object, request.old_object)
    )


def _annotations(match: Annotations, context: Context) -> bool:
    annotations = dig(context.request.subject, "metadata", "annotations")
    return isinstance(annotations, dict) and all(
        any(
            wildcard.matches(key, name) and wildcard.matches(value, str(text))
            for name, text in annotations.items()
        )
        for key, value in match.pairs
    )


def _namespace_labels(match: NamespaceLabels, context: Context) -> bool:
    return match.selector.selects(namespace_of(context))


def _subjects(match: Subjects, context: Context) -> bool:
    username, groups = _user(context.request)
    return (username != "" and _any_pattern(match.usernames, username)) or any(
        _any_pattern(match.groups, group) for group in groups
    )


def _roles(match: Roles, context: Context) -> bool:
    bound = context.facts.answer(Question(UserRoles(*_user(context.request))))
    here, named = roles_for(bound, context.request), naming_their_namespace(match.roles)
    return (
        any(_any_pattern(match.cluster_roles, role) for role in here["clusterRoles"])
        or any(_any_pattern(match.roles, role) for role in here["roles"])
        or any(_any_pattern(named, role) for role in bound["roles"])
    )


def _user(request: Request) -> tuple[str, tuple[str, ...]]:
    user = request.raw.get("userInfo") or {}
    return user.get("username") or "", tuple(user.get("groups") or ())


def _any_pattern(patterns: tuple[str, ...], text: str) -> bool:
    return text in patterns or any(wildcard.matches(pattern, text) for pattern in patterns)


_TESTS: dict[type, Json] = {
    AllOf: _all_of,
    AnyOf: _any_of,
    Not: _not,
    NewOrOld: _new_or_old,
    Unconverted: _unconverted,
    Names: _names,
    Namespaces: _namespaces,
    Labels: _labels,
    Annotations: _annotations,
    NamespaceLabels: _namespace_labels,
    Subjects: _subjects,
    Roles: _roles,
}
