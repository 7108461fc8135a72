"""For a rule about custom Pod controllers: the request as one about each Pod, and the results as the workload's."""

from collections.abc import Sequence

from msgspec.structs import replace

from ostiary.engine.outcomes import HARMLESS
from ostiary.lang.scope import Context
from ostiary.model.errors import EvalError
from ostiary.model.places import FieldPath, path_text
from ostiary.model.pod_templates import as_pod, find_templates, with_pod
from ostiary.model.request import Request
from ostiary.model.result import Change, Result, Status
from ostiary.model.values import Json

_MEMO = "requests about templates"
_KIND = {"group": "", "version": "v1", "kind": "Pod"}
_RESOURCE = {"group": "", "version": "v1", "resource": "pods"}
_ABOUT_A_POD = {"kind": _KIND, "requestKind": _KIND, "resource": _RESOURCE, "requestResource": _RESOURCE}


def pod_contexts(context: Context) -> dict[FieldPath, Context]:
    """By the template's path. Rules share them, as they share what the images of any request proved."""
    if _MEMO not in context.memo:
        context.memo[_MEMO] = {
            path: context.about(each) for path, each in _pod_requests(context.request).items()
        }
    contexts: dict[FieldPath, Context] = context.memo[_MEMO]
    for each in contexts.values():
        each.policy = context.policy
    return contexts


def _pod_requests(request: Request) -> dict[FieldPath, Request]:
    """The old Pod is that of the template which was at the same path."""
    new, old = (
        {path: as_pod(template, workload) for path, template in find_templates(workload).items()}
        for workload in (request.object, request.old_object)
    )
    paths = old if request.object is None else new
    if not paths:
        raise EvalError(f"no Pod template was found in this {request.route.kind}")
    shared = request.raw | _ABOUT_A_POD
    return {path: Request(shared | {"object": new.get(path), "oldObject": old.get(path)}) for path in paths}


def of_workload(workload: Json, found: Sequence[tuple[FieldPath, Result]]) -> list[Result]:
    """The first failure and the first error, or else one result with the changes to every template."""
    faults: dict[Status, Result] = {}
    for path, result in found:
        if result.status not in HARMLESS and result.status not in faults:
            faults[result.status] = _placed(result, path_text(path))
    if faults or not found:
        return list(faults.values())
    after = workload
    for path, result in found:
        for change in result.plans:
            assert isinstance(change, Change)
            after = with_pod(after, path, change.after)
    best = next((result for _, result in found if result.status is Status.PASS), found[0][1])
    return [replace(best, plans=() if after is workload else (Change(workload, after),))]


def _placed(result: Result, place: str) -> Result:
    if not place:
        return result
    fields = tuple(replace(each, path=f"{place}.{each.path}") for each in result.fields)
    return replace(result, message=f"{result.message} (pod template at {place})", fields=fields)
