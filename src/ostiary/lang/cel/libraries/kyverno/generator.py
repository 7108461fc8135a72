"""`generator.Apply(namespace, objects)`, which plans objects for the controller to create."""

from collections.abc import Iterator

from ostiary.lang.cel.declarations import Library, once_only
from ostiary.lang.cel.libraries.kyverno.resources import own_namespace, was_fetched
from ostiary.lang.cel.values import to_json, type_name
from ostiary.lang.program import Program
from ostiary.lang.scope import Context, Scope
from ostiary.model.errors import EvalError
from ostiary.model.kinds import resource_of
from ostiary.model.lookups import DescribeResource
from ostiary.model.result import Creation
from ostiary.model.values import Json, JsonObject, dig

LIBRARY = Library()

_PLANS = "creations planned by CEL"
_OBJECT_COST = 100
_NOT_COPIED = frozenset(
    (
        *("namespace", "uid", "resourceVersion", "generation", "selfLink", "managedFields"),
        *("creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"),
    )
)


def collect_creations(program: Program, scope: Scope) -> list[Creation]:
    """Run a policy's generate expression, and give what it applied."""
    plans: list[Creation] = []
    scope.context.memo[_PLANS] = plans
    try:
        program.run(scope)
    finally:
        del scope.context.memo[_PLANS]
    return plans


@LIBRARY.function("generator.Apply", "generator.apply")
@once_only
def apply(context: Context, namespace: str, objects: list[Json]) -> bool:
    plans = context.memo.get(_PLANS)
    if plans is None:
        raise EvalError("generator.Apply can be called only from spec.generate")
    for each in _unlisted(objects):
        context.charge(_OBJECT_COST)
        planned = _placed(context, to_json(each), namespace)
        plans.append(Creation(planned, each if _is_stored(context, each) else None))
    return True


@LIBRARY.function("generator.Apply", "generator.apply")
@once_only
def apply_here(context: Context, objects: list[Json]) -> bool:
    return apply(context, own_namespace(context), objects)


def _unlisted(objects: list[Json]) -> Iterator[JsonObject]:
    for each in objects:
        if type(each) is not dict:
            raise EvalError(f"generator.Apply needs a list of objects, but one is {type_name(each)}")
        if type(each.get("items")) is list and str(each.get("kind")).endswith("List"):
            yield from _unlisted(each["items"])
        else:
            yield each


def _is_stored(context: Context, value: JsonObject) -> bool:
    return was_fetched(context, value) or bool(dig(value, "metadata", "resourceVersion"))


def _placed(context: Context, body: JsonObject, namespace: str) -> JsonObject:
    api_version, kind, metadata = body.get("apiVersion"), body.get("kind"), body.get("metadata")
    if type(api_version) is not str or type(kind) is not str or type(metadata) is not dict:
        raise EvalError("an object to generate needs apiVersion, kind and metadata")
    kept = {key: value for key, value in metadata.items() if key not in _NOT_COPIED}
    if metadata.get("namespace", namespace) != namespace:
        kept.pop("ownerReferences", None)  # owners in another namespace would get the copy collected
    described = context.lookup(DescribeResource(api_version, kind))
    namespaced = described["namespaced"] if described else resource_of(api_version, kind).namespaced
    if namespaced and (namespace := namespace or metadata.get("namespace", "")):
        kept["namespace"] = namespace
    return body | {"metadata": kept}
