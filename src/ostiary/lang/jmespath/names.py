"""Reads the names that an expression starts from."""

from contextlib import suppress

from ostiary.lang.jmespath.values import Missing
from ostiary.lang.scope import Scope, UnknownName
from ostiary.model.lookups import NoSource, UserRoles
from ostiary.model.roles import roles_for
from ostiary.model.values import Json, dig

# Offline, this lists the names whose supplied values take the place of lookups.
SUPPLIED = "supplied names"


class NoValue(UnknownName):
    """A name is declared, but came to nothing. It reads as a missing key."""


def read_name(scope: Scope, name: str, or_old: bool = False) -> Json:
    """Give a name's value, or Missing."""
    if name == "request.object":
        found = scope["request"].get("object")
        return deleted_object(scope) if found is None and or_old else found
    if name in ("request.roles", "request.clusterRoles"):
        return _roles(scope, name.removeprefix("request."))
    if name == "@":
        return _everything(scope)
    try:
        return scope[name]
    except NoValue as error:
        return Missing(name, str(error))
    except UnknownName:
        return Missing(name)
    except NoSource as error:  # With no cluster, Kyverno does not load such an entry.
        return Missing(name, str(error))


def deleted_object(scope: Scope) -> Json:
    request = scope["request"]
    return request.get("oldObject") if request.get("operation") == "DELETE" else None


def _roles(scope: Scope, key: str) -> Json:
    request = scope["request"]
    if key in request:
        return request[key]
    username, groups = dig(request, "userInfo", "username"), dig(request, "userInfo", "groups")
    try:
        bound = scope.context.lookup(UserRoles(username or "", tuple(groups or ())))
        return roles_for(bound, scope.context.request)[key]
    except NoSource:
        return Missing(key)


def _everything(scope: Scope | None) -> Json:
    found: dict[str, Json] = {}
    while scope is not None:
        names = {"request"} if scope.parent is None else {*scope, *scope.pending}
        for name in names - found.keys():
            with suppress(NoValue):
                found[name] = scope[name]
        scope = scope.parent
    return found
