"""Finds the Pod templates in a workload of any kind by their shape, and turns each into a Pod and back."""

from ostiary.model.errors import EvalError
from ostiary.model.places import FieldPath
from ostiary.model.values import Json, JsonObject, dig

MAX_TEMPLATES = 500
_IDENTITY = ("name", "namespace")


def find_templates(workload: Json) -> dict[FieldPath, JsonObject]:
    """By path, in the order written: each object whose `spec.containers` lists objects. The status has none."""
    found: dict[FieldPath, JsonObject] = {}
    # A path is a linked list, so that depth does not multiply the work.
    pending: list[tuple[Json, Json]] = [(workload, None)]
    while pending:
        value, trail = pending.pop()
        if _is_template(value):
            if len(found) == MAX_TEMPLATES:
                raise EvalError(f"the object has more than {MAX_TEMPLATES} Pod templates; split it")
            found[_path_of(trail)] = value
        # A template is searched too, or a harmless `containers` could hide the real one beside it.
        if isinstance(value, dict | list):
            keys = value if isinstance(value, dict) else range(len(value))
            passed_over = () if trail else ("metadata", "status")
            pending += ((value[key], (trail, key)) for key in reversed(keys) if key not in passed_over)
    return found


def as_pod(template: JsonObject, workload: Json) -> JsonObject:
    """It has the workload's name and namespace, or a template could claim those of an exempt Pod."""
    metadata = _with_identity(dig(template, "metadata"), dig(workload, "metadata"))
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}


def with_pod(workload: Json, path: FieldPath, pod: JsonObject) -> Json:
    """A copy of the workload in which the template at this path has the Pod's metadata and spec."""
    holders = [workload]
    for key in path:
        holders.append(holders[-1][key])
    template = holders.pop()
    changed = template | {"spec": pod.get("spec")}
    metadata = _with_identity(pod.get("metadata"), template.get("metadata"))
    if metadata or template.get("metadata"):
        changed["metadata"] = metadata
    for holder, key in zip(reversed(holders), reversed(path), strict=True):
        inner, changed = changed, holder.copy()
        changed[key] = inner
    return changed


def _is_template(value: Json) -> bool:
    containers = dig(value, "spec", "containers")
    return isinstance(containers, list) and any(isinstance(each, dict) for each in containers)


def _path_of(trail: Json) -> FieldPath:
    keys = []
    while trail:
        trail, key = trail
        keys.append(key)
    return tuple(reversed(keys))


def _with_identity(metadata: Json, owner: Json) -> JsonObject:
    own = metadata if isinstance(metadata, dict) else {}
    identity = {key: value for key in _IDENTITY if (value := dig(owner, key)) is not None}
    return {key: value for key, value in own.items() if key not in _IDENTITY} | identity
