"""Reads a rule's `generate` into a program that plans the objects to make."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

from ostiary.dialects.classic.expressions import fixed_text, read_template, read_text
from ostiary.dialects.classic.loops import LOOP_KEYS, read_loop
from ostiary.dialects.classic.targets import compile_selector
from ostiary.dialects.classic.tenancy import refuse_other_namespace, tenant_of
from ostiary.documents.fields import Field
from ostiary.ir.effects import Access, Generate
from ostiary.lang.jmespath.compiler import compile_node
from ostiary.lang.program import Program
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError
from ostiary.model.lookups import GetObject, ListObjects, LookupFailed
from ostiary.model.result import Creation
from ostiary.model.values import Json, JsonObject, describe_type, dig

Produce: TypeAlias = Callable[[Scope], list[Creation]]

_SOURCES = ("data", "clone", "cloneList")
_OBJECT_KEYS = ("apiVersion", "kind", "namespace", "name", "uid", *_SOURCES)
_SETTINGS = ("synchronize", "generateExisting", "orphanDownstreamOnPolicyDelete")


def generated_objects(generate: Field) -> list[Field]:
    """The parts of a `generate` that each describe objects."""
    return list(generate["foreach"]) or [generate]


def listed_kinds(clone_list: Field) -> Iterator[tuple[str, str]]:
    """The apiVersion and kind of each of a cloneList's kinds."""
    for item in clone_list["kinds"]:
        api_version, _, kind = item.required().text().rpartition("/")
        yield api_version or "v1", kind


def read_generate(spec: Field, generate: Field) -> Generate:
    generate.only(*_OBJECT_KEYS, *_SETTINGS, "foreach")
    if generate["foreach"].value and any(generate[key].value for key in _OBJECT_KEYS):
        raise generate.error("has foreach and also describes an object; move that into a foreach entry")
    producers = [_read_each(item) for item in generate["foreach"]] or [_read_objects(generate)]
    parts = generated_objects(generate)
    return Generate(
        Program(lambda scope: [creation for produce in producers for creation in produce(scope)], "generate"),
        generate["synchronize"].flag(),
        generate["generateExisting"].flag(spec["generateExisting"].flag()),
        generate["orphanDownstreamOnPolicyDelete"].flag(),
        spec["useServerSideApply"].flag(),
        tuple(access for part in parts for access in _accesses(part, part)),
        tuple(
            access
            for part in parts
            for key in _SOURCES[1:]
            if part[key].value
            for access in _accesses(part, part[key])
        ),
    )


def _accesses(field: Field, place: Field) -> list[Access]:
    kinds = list(listed_kinds(field["cloneList"])) or [
        (fixed_text(field["apiVersion"]), fixed_text(field["kind"]))
    ]
    namespace = tenant_of(field) or fixed_text(place["namespace"])
    return [Access(api_version, kind, namespace, fixed_text(place["name"])) for api_version, kind in kinds]


def _read_each(field: Field) -> Produce:
    loop, produce = read_loop(field.only(*LOOP_KEYS, *_OBJECT_KEYS)), _read_objects(field)
    return lambda scope: [creation for inner in loop.scopes(scope) for creation in produce(inner)]


def _read_objects(field: Field) -> Produce:
    given = [key for key in _SOURCES if field[key].value]
    if len(given) > 1:
        raise field.error(f"can have only one of {', '.join(_SOURCES)}, not {' and '.join(given)}")
    if field["uid"].text():
        raise field["uid"].error(
            "is not supported, since the API server gives each object its uid; remove it"
        )
    for place in (field, field["clone"], field["cloneList"]):
        refuse_other_namespace(place["namespace"])
    if given == ["cloneList"]:
        return _read_clone_list(field)
    naming = [read_text(field[key].required()) for key in ("apiVersion", "kind", "name")]
    naming.append(read_text(field["namespace"]))
    if given == ["clone"]:
        return _read_clone(field["clone"], naming)
    data = compile_node(read_template(field["data"]))

    def produce(scope: Scope) -> list[Creation]:
        api_version, kind, name, namespace = (text(scope) for text in naming)
        body = data(scope) or {}
        if not isinstance(body, dict) or not isinstance(body.get("metadata") or {}, dict):
            raise EvalError(f"generate.data must give an object with metadata, not {describe_type(body)}")
        head = {"apiVersion": api_version, "kind": kind}
        return [Creation(_placed(head | body | head, body.get("metadata") or {}, namespace, name))]

    return produce


def _read_clone(clone: Field, naming: list[Callable[[Scope], str]]) -> Produce:
    clone.only("namespace", "name")
    source_namespace, source_name = read_text(clone["namespace"]), read_text(clone["name"].required())

    def produce(scope: Scope) -> list[Creation]:
        api_version, kind, name, namespace = (text(scope) for text in naming)
        query = GetObject(api_version, kind, source_namespace(scope), source_name(scope))
        if (query.namespace, query.name) == (namespace, name):
            return []
        source = scope.context.lookup(query)
        if source is None:
            raise LookupFailed(f"source resource {kind} {query.namespace}/{query.name} not found")
        return [_copy(source, namespace, name)]

    return produce


def _read_clone_list(field: Field) -> Produce:
    for key in ("kind", "name"):
        if field[key].text():
            raise field[key].error("cannot be given with cloneList, whose copies keep their own; remove it")
    listing = field["cloneList"].only("namespace", "kinds", "selector")
    listing["kinds"].required()
    kinds, selector = list(listed_kinds(listing)), compile_selector(listing["selector"])
    source_namespace, target_namespace = read_text(listing["namespace"]), read_text(field["namespace"])

    def produce(scope: Scope) -> list[Creation]:
        home, namespace, selected = source_namespace(scope), target_namespace(scope), selector.run(scope)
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
