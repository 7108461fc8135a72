"""Reads the cluster: `resource.Get`, `List`, `Post` and `ToGVR`, and `globalContext.Get`.

A resource is named by its API version and plural, or by what `ToGVR` gives. A namespaced policy leaves
the namespace out, and gets its own.
"""

from urllib.parse import quote

from ostiary.lang.cel.declarations import Library, strings
from ostiary.lang.cel.libraries.kyverno.encodings import json_text
from ostiary.lang.cel.values import Opaque
from ostiary.lang.scope import Context
from ostiary.model.errors import EvalError
from ostiary.model.lookups import (
    ApiCall,
    DescribeResource,
    GetObject,
    GlobalEntry,
    ListObjects,
    LookupFailed,
    NoSource,
)
from ostiary.model.selectors import Requirement, Selector
from ostiary.model.values import Json, JsonObject, dig

LIBRARY = Library()
_get = LIBRARY.function("resource.Get", "resource.get")
_list = LIBRARY.function("resource.List", "resource.list")
_post = LIBRARY.function("resource.Post", "resource.post")

LOOKUP_COST = 100
_FETCHED = "objects fetched by CEL"
_NO_LABELS: JsonObject = {}


class Gvr(Opaque, frozen=True):
    cel_name = "schema.GroupVersionResource"
    api_version: str
    resource: str


def was_fetched(context: Context, value: Json) -> bool:
    """Tell an object that came from the cluster from one that an expression built."""
    return id(value) in context.memo.get(_FETCHED, ())


def _note_fetched(context: Context, objects: list[Json]) -> None:
    context.charge(LOOKUP_COST + len(objects))
    context.memo.setdefault(_FETCHED, {}).update((id(each), each) for each in objects)


@LIBRARY.function("resource.ToGVR", "resource.toGVR")
def to_gvr(context: Context, api_version: str, kind: str) -> Gvr:
    described = context.lookup(DescribeResource(api_version, kind))
    if described is None:
        raise LookupFailed(f'no matches for kind "{kind}" in version "{api_version}"')
    return Gvr(api_version, described["plural"])


@_get
def get(context: Context, api_version: str, resource: str, namespace: str, name: str) -> JsonObject:
    if not name:
        raise EvalError("failed to get resource: name is required")
    found: JsonObject | None = context.lookup(GetObject(api_version, resource, namespace, name))
    if found is None:
        raise LookupFailed(f'failed to get resource: {resource} "{name}" not found')
    _note_fetched(context, [found])
    return found


@_get
def get_own(context: Context, api_version: str, resource: str, name: str) -> JsonObject:
    return get(context, api_version, resource, own_namespace(context), name)


@_get
def get_by_gvr(context: Context, gvr: Gvr, namespace: str, name: str) -> JsonObject:
    return get(context, gvr.api_version, gvr.resource, namespace, name)


@_get
def get_own_by_gvr(context: Context, gvr: Gvr, name: str) -> JsonObject:
    return get_by_gvr(context, gvr, own_namespace(context), name)


@_list
def list_all(
    context: Context, api_version: str, resource: str, namespace: str, labels: JsonObject = _NO_LABELS
) -> JsonObject:
    strings([*labels, *labels.values()])
    selector = Selector(tuple(Requirement(key, "In", (value,)) for key, value in sorted(labels.items())))
    items = context.lookup(ListObjects(api_version, resource, namespace, selector))
    _note_fetched(context, items)
    kind = items[0].get("kind", "") if items else ""
    return {"apiVersion": api_version, "kind": f"{kind}List", "metadata": {}, "items": items}


@_list
def list_own(
    context: Context, api_version: str, resource: str, labels: JsonObject = _NO_LABELS
) -> JsonObject:
    return list_all(context, api_version, resource, own_namespace(context), labels)


@_list
def list_by_gvr(context: Context, gvr: Gvr, namespace: str, labels: JsonObject = _NO_LABELS) -> JsonObject:
    return list_all(context, gvr.api_version, gvr.resource, namespace, labels)


@_list
def list_own_by_gvr(context: Context, gvr: Gvr, labels: JsonObject = _NO_LABELS) -> JsonObject:
    return list_by_gvr(context, gvr, own_namespace(context), labels)


@_post
def post(context: Context, api_version: str, resource: str, namespace: str, body: JsonObject) -> Json:
    context.charge(LOOKUP_COST)
    root = ["apis", *api_version.split("/", 1)] if "/" in api_version else ["api", api_version]
    plural, *subresource = resource.split("/", 1)
    owner = [str(dig(body, "metadata", "name")), *subresource] if subresource else []
    segments = [*root, *(("namespaces", namespace) if namespace else ()), plural, *owner]
    path = "".join(f"/{quote(segment, safe='')}" for segment in segments)
    return context.lookup(ApiCall(path, "POST", json_text(context, body)))


@_post
def post_own(context: Context, api_version: str, resource: str, body: JsonObject) -> Json:
    return post(context, api_version, resource, context.policy.namespace, body)


@LIBRARY.function("globalContext.Get", "globalContext.get", "globalcontext.Get", "globalcontext.get")
def global_entry(context: Context, name: str, projection: str = "") -> Json:
    """An entry that does not exist is null."""
    context.charge(LOOKUP_COST)
    try:
        return context.lookup(GlobalEntry(name, projection))
    except NoSource:
        return None


def own_namespace(context: Context) -> str:
    if not context.policy.namespace:
        raise EvalError("no such overload: only a namespaced policy may leave out the namespace argument")
    return context.policy.namespace
