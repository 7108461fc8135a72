"""Plans the objects that are made from data or as copies."""

from ostiary.backends.python.compiled import Produce
from ostiary.backends.python.expressions.templates import compile_text
from ostiary.backends.python.loops import CompiledIteration
from ostiary.backends.python.values.named_objects import compile_name, compile_selector
from ostiary.ir.generation import Clone, CloneList, FromData
from ostiary.lang.jmespath.compiler import compile_node
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError
from ostiary.model.lookups import GetObject, ListObjects, LookupFailed
from ostiary.model.result import Creation
from ostiary.model.values import Json, JsonObject, describe_type, dig


def compile_objects(part: FromData | Clone | CloneList) -> Produce:
    match part:
        case FromData():
            produce = _from_data(part)
        case Clone():
            produce = _clone(part)
        case CloneList():
            produce = _clone_list(part)
    if part.over is None:
        return produce
    over = CompiledIteration(part.over)
    return lambda scope: [creation for inner in over.scopes(scope) for creation in produce(inner)]


def _from_data(part: FromData) -> Produce:
    naming, data = compile_name(part.named), compile_node(part.data.tree)

    def produce(scope: Scope) -> list[Creation]:
        api_version, kind, namespace, name = naming(scope)
        body = data(scope) or {}
        if not isinstance(body, dict) or not isinstance(body.get("metadata") or {}, dict):
            raise EvalError(f"generate.data must give an object with metadata, not {describe_type(body)}")
        head = {"apiVersion": api_version, "kind": kind}
        return [Creation(_placed(head | body | head, body.get("metadata") or {}, namespace, name))]

    return produce


def _clone(part: Clone) -> Produce:
    naming = compile_name(part.named)
    source_namespace, source_name = compile_text(part.source_namespace), compile_text(part.source_name)

    def produce(scope: Scope) -> list[Creation]:
        api_version, kind, namespace, name = naming(scope)
        query = GetObject(api_version, kind, source_namespace(scope), source_name(scope))
        if (query.namespace, query.name) == (namespace, name):
            return []
        source = scope.context.lookup(query)
        if source is None:
            raise LookupFailed(f"source resource {kind} {query.namespace}/{query.name} not found")
        return [_copy(source, namespace, name)]

    return produce


def _clone_list(part: CloneList) -> Produce:
    kinds, selector = part.kinds, compile_selector(part.selector)
    source_namespace, target_namespace = compile_text(part.source_namespace), compile_text(part.namespace)

    def produce(scope: Scope) -> list[Creation]:
        home, namespace, selected = source_namespace(scope), target_namespace(scope), selector(scope)
        return [
            _copy(source, namespace, source["metadata"]["name"])
            for api_version, kind in kinds
            for source in scope.context.lookup(ListObjects(api_version, kind, home, selected))
            if source["metadata"].get("namespace", namespace) != namespace  # Nothing is copied onto itself.
        ]

    return produce


def _copy(source: JsonObject, namespace: str, name: str) -> Creation:
    """Owners cannot be in another namespace, so only a copy beside its source keeps them."""
    beside = (dig(source, "metadata", "namespace") or "") == namespace
    kept = ("labels", "annotations", "finalizers", *(["ownerReferences"] * beside))
    metadata = {key: value for key, value in source["metadata"].items() if key in kept}
    return Creation(_placed(source, metadata, namespace, name), source)


def _placed(body: JsonObject, metadata: Json, namespace: str, name: str) -> JsonObject:
    if not name:
        raise EvalError("the generated object's name is empty")
    metadata = {key: value for key, value in metadata.items() if key != "namespace"} | {"name": name}
    return body | {"metadata": metadata | {"namespace": namespace} if namespace else metadata}
