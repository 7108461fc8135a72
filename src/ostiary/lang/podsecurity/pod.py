"""A Pod, or the template of one, as the checks read it."""

from collections.abc import Iterator
from typing import NamedTuple

from ostiary.model.errors import EvalError
from ostiary.model.values import Json, JsonObject, dig

_TEMPLATE = ("spec", "template")
_TEMPLATE_PATHS = {
    "Pod": (),
    "PodTemplate": ("template",),
    "CronJob": ("spec", "jobTemplate", *_TEMPLATE),
    **dict.fromkeys(
        ("DaemonSet", "Deployment", "Job", "ReplicaSet", "ReplicationController", "StatefulSet"), _TEMPLATE
    ),
}


class PodPart(NamedTuple):
    """The Pod's spec or one container: whatever has a securityContext."""

    path: str
    body: JsonObject
    security: JsonObject
    image: str | None = None  # None for the Pod itself


class Pod:
    __slots__ = ("annotations", "containers", "found", "places", "prefix", "spec", "whole")

    def __init__(self, resource: Json) -> None:
        """Raises EvalError for a kind that has no Pod template."""
        path = _TEMPLATE_PATHS.get(str(dig(resource, "kind")))
        if path is None:
            raise EvalError(
                f"podSecurity applies to Pods and their controllers, not to {dig(resource, 'kind')}"
            )
        pod = dig(resource, *path)
        self.prefix = "".join(f"{key}." for key in path)
        self.spec = object_at(pod, "spec")
        self.annotations = object_at(dig(pod, "metadata"), "annotations")
        self.whole = PodPart("spec", self.spec, object_at(self.spec, "securityContext"))
        self.containers = [
            PodPart(
                f"spec.{field}[{index}]",
                each,
                object_at(each, "securityContext"),
                str(each.get("image") or ""),
            )
            for field in ("initContainers", "containers", "ephemeralContainers")
            for index, each in objects_at(self.spec, field)
        ]
        self.places = [self.whole, *self.containers]
        # Each control's faults by version, for every level.
        self.found: dict[tuple[str, int], list[Json]] = {}

    @property
    def on_windows(self) -> bool:
        return bool(dig(self.spec, "os", "name") == "windows")

    @property
    def in_user_namespace(self) -> bool:
        return self.spec.get("hostUsers") is False


def object_at(parent: Json, key: str) -> JsonObject:
    value = parent.get(key) if isinstance(parent, dict) else None
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise EvalError(f"{key} must be an object")
    return value


def list_at(parent: JsonObject, key: str) -> list[Json]:
    value = parent.get(key)
    if value is None:
        return []
    if not isinstance(value, list):
        raise EvalError(f"{key} must be a list")
    return value


def objects_at(parent: JsonObject, key: str) -> Iterator[tuple[int, JsonObject]]:
    for index, item in enumerate(list_at(parent, key)):
        if not isinstance(item, dict):
            raise EvalError(f"{key}[{index}] must be an object")
        yield index, item
