"""Compiles the values that a policy in CEL or Rego is given."""

from functools import partial

from msgspec.structs import replace

from ostiary.ir.inputs import (
    AnnotationText,
    Grants,
    Input,
    NamespaceOrName,
    Params,
    RegoInput,
    RequestSubject,
    WithTemplateMetadata,
)
from ostiary.lang.program import Program
from ostiary.lang.scope import Context, Scope, UnknownName
from ostiary.model.errors import EvalError
from ostiary.model.kinds import resource_of
from ostiary.model.lookups import DescribeResource, GetObject, ListObjects
from ostiary.model.patch import apply_patch
from ostiary.model.values import Json, JsonObject, dig


def compile_input(node: Input) -> Program:
    match node:
        case RequestSubject():
            return Program(lambda scope: scope.context.request.subject, reads=frozenset())
        case NamespaceOrName():
            return Program(_namespace_or_name, reads=frozenset({"namespaceObject"}))
        case Grants():
            nothing: JsonObject = {key: [] for key in node.keys}
            return Program(partial(_grants, nothing), reads=frozenset({"exceptions"}))
        case WithTemplateMetadata():
            return Program(partial(_completed, node), reads=frozenset())
        case RegoInput():
            return Program(partial(_rego_input, node), reads=frozenset())
        case Params():
            return Program(partial(_find_params, node), reads=frozenset())
        case AnnotationText():
            return _annotation(node)


def with_template_metadata(workload: Json, template: tuple[str, ...]) -> Json:
    found = dig(workload, *template)
    if not isinstance(found, dict) or found.get("metadata") is not None:
        return workload
    return apply_patch(workload, [{"op": "add", "path": "/".join(("", *template, "metadata")), "value": {}}])


def _completed(node: WithTemplateMetadata, scope: Scope) -> Json:
    request, template = scope.context.request, node.template
    if node.part != "request":
        workload = request.object if node.part == "object" else request.old_object
        return with_template_metadata(workload, template)
    return request.raw | {
        "object": with_template_metadata(request.object, template),
        "oldObject": with_template_metadata(request.old_object, template),
    }


def _namespace_or_name(scope: Scope) -> Json:
    request = scope.context.request
    found = scope["namespaceObject"]
    return {"metadata": {"name": request.namespace}} if found is None and request.route.namespaced else found


def _grants(nothing: JsonObject, scope: Scope) -> Json:
    try:
        return nothing | scope["exceptions"]
    except UnknownName:
        return nothing


def _rego_input(node: RegoInput, scope: Scope) -> JsonObject:
    request = scope.context.request
    review = request.raw if request.object is not None else request.raw | {"object": request.old_object}
    # Gatekeeper leaves out an empty name, and the namespace of what is in none, even of a Namespace.
    if not request.route.namespaced and "namespace" in review:
        review = {key: value for key, value in review.items() if key != "namespace"}
    if review.get("name") == "":
        review = {key: value for key, value in review.items() if key != "name"}
    if node.with_namespace and (namespace := scope.context.namespace_object()):
        review = review | {"namespaceObject": namespace, "_unstable": {"namespace": namespace}}
    return {"review": review, "parameters": node.parameters}


def _annotation(node: AnnotationText) -> Program:
    from ostiary.backends.python.expressions.cel import cel_program
    from ostiary.lang.cel.values import type_name

    program = cel_program(node.value)

    def annotate(scope: Scope) -> str | None:
        value = program.run(scope)
        if value is not None and not isinstance(value, str):
            raise EvalError(
                f"the audit annotation {node.key} must be a string or null, not {type_name(value)}"
            )
        return (value or "").strip() or None

    return replace(program, run=annotate)


def _find_params(params: Params, scope: Scope) -> list[Json]:
    context = scope.context
    place = params.api_version, params.kind, _params_namespace(params, context)
    found: list[Json]
    if params.name:
        one = context.lookup(GetObject(*place, params.name, watched=True))
        found = [] if one is None else [one]
    else:
        found = context.lookup(ListObjects(*place, params.selector, watched=True))
    if params.required and not found:
        raise _misconfigured("no params found for policy binding with `Deny` parameterNotFoundAction")
    return found


def _params_namespace(params: Params, context: Context) -> str:
    if not _is_namespaced(params, context):
        if params.namespace:
            raise _misconfigured("paramRef.namespace must not be provided for a cluster-scoped `paramKind`")
        return ""
    if not params.namespace and not context.request.route.namespaced:
        raise _misconfigured(
            "cannot use namespaced paramRef in policy binding that matches cluster-scoped resources"
        )
    return params.namespace or context.request.namespace


def _is_namespaced(params: Params, context: Context) -> bool:
    if params.api_version == "v1":  # The core kinds are known, which saves a lookup.
        return resource_of(params.api_version, params.kind).namespaced
    described = context.lookup(DescribeResource(params.api_version, params.kind))
    if described is None:
        raise EvalError(
            "failed to configure policy: failed to find resource referenced by paramKind: "
            f"'{params.api_version}, Kind={params.kind}'"
        )
    return bool(described["namespaced"])


def _misconfigured(problem: str) -> EvalError:
    return EvalError(f"failed to configure binding: {problem}")
