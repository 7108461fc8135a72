"""Asks what a user may do: `authorizer.group('apps').resource('deployments').check('get').allowed()`."""

from msgspec import json, structs

from ostiary.lang.cel.declarations import Library
from ostiary.lang.cel.values import Opaque
from ostiary.lang.scope import Context
from ostiary.model.errors import EvalError
from ostiary.model.lookups import AccessReview
from ostiary.model.values import Json, JsonObject

LIBRARY = Library()

_CHECK_COST = 10_000


class Authorizer(Opaque, frozen=True):
    """For a service account, or with no name for the request's user."""

    cel_name = "kubernetes.authorization.Authorizer"
    namespace: str = ""
    name: str = ""


class PathCheck(Opaque, frozen=True):
    cel_name = "kubernetes.authorization.PathCheck"
    who: Authorizer
    path: str


class GroupCheck(Opaque, frozen=True):
    cel_name = "kubernetes.authorization.GroupCheck"
    who: Authorizer
    group: str


class ResourceCheck(Opaque, frozen=True):
    cel_name = "kubernetes.authorization.ResourceCheck"
    who: Authorizer
    attributes: JsonObject
    of_request: bool = False  # the request's own resource supplies the attributes that are not given


class AuthorizerDecision(Opaque, frozen=True):
    cel_name = "kubernetes.authorization.Decision"
    allowed: bool
    reason: str
    error: str


LIBRARY.constants["authorizer"] = Authorizer()
LIBRARY.constants["authorizer.requestResource"] = ResourceCheck(Authorizer(), {}, of_request=True)


@LIBRARY.method("serviceAccount")
def service_account(_: Authorizer, namespace: str, name: str) -> Authorizer:
    if not (namespace and name):
        raise EvalError("Invalid service account name" if namespace else "Invalid service account namespace")
    return Authorizer(namespace, name)


@LIBRARY.method("path")
def for_path(who: Authorizer, path: str) -> PathCheck:
    if not path.strip():
        raise EvalError("path must not be empty")
    return PathCheck(who, path)


@LIBRARY.method("group")
def for_group(who: Authorizer, group: str) -> GroupCheck:
    return GroupCheck(who, group)


@LIBRARY.method("resource")
def for_resource(check: GroupCheck, resource: str) -> ResourceCheck:
    if not resource.strip():
        raise EvalError("resource must not be empty")
    return ResourceCheck(check.who, {"group": check.group, "resource": resource})


def _declare_attribute(name: str) -> None:
    @LIBRARY.method(name)
    def narrowed(check: ResourceCheck, value: str) -> ResourceCheck:
        attribute: Json = {"rawSelector": value} if name.endswith("Selector") else value
        return structs.replace(check, attributes=check.attributes | {name: attribute if value else None})


for _name in ("subresource", "namespace", "name", "fieldSelector", "labelSelector"):
    _declare_attribute(_name)


@LIBRARY.method("check")
def check_resource(context: Context, check: ResourceCheck, verb: str) -> AuthorizerDecision:
    attributes = {"version": "*", "verb": verb}
    if check.of_request:
        request, route = context.request, context.request.route
        attributes |= {"group": route.group, "resource": route.resource, "subresource": route.subresource}
        attributes |= {"namespace": request.namespace, "name": request.raw.get("name", "")}
    given = {name: value for name, value in (attributes | check.attributes).items() if value}
    return _decide(context, check.who, {"resourceAttributes": given})


@LIBRARY.method("check")
def check_path(context: Context, check: PathCheck, verb: str) -> AuthorizerDecision:
    return _decide(context, check.who, {"nonResourceAttributes": {"path": check.path, "verb": verb}})


def _decide(context: Context, who: Authorizer, spec: JsonObject) -> AuthorizerDecision:
    context.charge(_CHECK_COST)
    if who.name:
        groups = ["system:serviceaccounts", f"system:serviceaccounts:{who.namespace}"]
        spec |= {"user": f"system:serviceaccount:{who.namespace}:{who.name}", "groups": groups}
    else:
        user = context.request.raw.get("userInfo") or {}
        spec |= {key: user[key] for key in ("groups", "uid", "extra") if user.get(key)}
        spec["user"] = user.get("username", "")
    # A review that could not be made is an error, not a "no": a policy may deny what is allowed.
    status = context.lookup(AccessReview(json.encode(spec, order="sorted").decode()))
    return AuthorizerDecision(
        status.get("allowed") is True, status.get("reason", ""), status.get("evaluationError", "")
    )


@LIBRARY.method("allowed")
def allowed(decision: AuthorizerDecision) -> bool:
    return decision.allowed


@LIBRARY.method("reason")
def reason(decision: AuthorizerDecision) -> str:
    return decision.reason


@LIBRARY.method("errored")
def errored(decision: AuthorizerDecision) -> bool:
    return decision.error != ""


@LIBRARY.method("error")
def error_of(decision: AuthorizerDecision) -> str:
    return decision.error
