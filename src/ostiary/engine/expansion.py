"""Makes the object that a workload would generate, as Gatekeeper does."""

from msgspec.structs import replace

from ostiary.backends.python.edits import compile_edit
from ostiary.engine.matching import matches
from ostiary.ir.checks import Unusable
from ostiary.ir.expansion import Expansion, ExpansionStep, GeneratedMutation
from ostiary.lang.scope import Context, root_scope
from ostiary.model.errors import EvalError
from ostiary.model.kinds import resource_of
from ostiary.model.request import Request, request_for
from ostiary.model.values import Json, JsonObject, dig, equal, objects_in


def expanded(expansion: Expansion, context: Context) -> Context:
    """The same evaluation, about the creation of the generated object. Only its mutators learn the user."""
    request = context.request
    key: tuple[str, ...] = ("expanded",)
    for step in expansion.steps:
        key += (step.digest,)
        if key not in context.memo:
            context.memo[key] = _mutated(step, context.about(_generated(step, request)))
        request = context.memo[key]
    return context.about(Request(request.raw | {"userInfo": {}}))


def _generated(step: ExpansionStep, parent: Request) -> Request:
    template, name = dig(parent.object, *step.source), parent.name
    if not isinstance(template, dict):
        raise EvalError(f'could not find source field "{".".join(step.source)}" in resource {name}')
    written = template.get("metadata")
    metadata = (written if isinstance(written, dict) else {}) | {"name": f"{name}-{step.kind}".lower()}
    if parent.route.namespaced:
        metadata["namespace"] = parent.namespace
    if name:
        metadata["ownerReferences"] = _with_owner(objects_in(metadata.get("ownerReferences")), parent)
    subject = template | {"apiVersion": step.api_version, "kind": step.kind, "metadata": metadata}
    resource = replace(resource_of(step.api_version, step.kind), namespaced=bool(metadata.get("namespace")))
    request = request_for(subject, user=parent.raw.get("userInfo"), resource=resource)
    return Request(request.raw | {"uid": parent.raw.get("uid")})


def _with_owner(owners: list[JsonObject], parent: Request) -> list[JsonObject]:
    owner = {"apiVersion": parent.object.get("apiVersion"), "kind": parent.route.kind, "name": parent.name}
    is_listed = any(owner.items() <= each.items() for each in owners)
    return owners if is_listed else [*owners, owner | {"uid": ""}]


def _mutated(step: ExpansionStep, context: Context) -> Request:
    """The mutators run until a round of them changes nothing."""
    for _ in range(len(step.mutations) + 1):
        before = context.request.object
        for mutation in step.mutations:
            if (after := _applied(mutation, context)) is not context.request.object:
                context = context.about(context.request.with_object(after))
        if equal(before, context.request.object):
            return context.request
    raise EvalError(f"the mutators of the generated {step.kind} do not converge")


def _applied(mutation: GeneratedMutation, context: Context) -> Json:
    try:
        if not matches(mutation.match, context):
            return context.request.object
        if isinstance(mutation.edit, Unusable):
            raise EvalError(f"it does not compile: {mutation.edit.problem}")
        return compile_edit(mutation.edit)(root_scope(context), context.request.object)
    except EvalError as error:
        raise EvalError(f"{mutation.name} cannot mutate the generated object: {error}") from None
