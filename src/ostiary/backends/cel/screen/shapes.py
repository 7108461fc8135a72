"""What the API server guarantees of the object in a request, which spares the screen a test.

It decodes a built-in kind into a Go struct, and validates it, before any validating webhook is called. So each
field has its schema's type, though it may be absent, and a few may be null. Of other kinds nothing is assumed.
"""

from functools import cache, lru_cache
from typing import NamedTuple, TypeAlias

from ostiary.analysis.schemas import ANY, Schemas
from ostiary.backends.cel.screen import limits
from ostiary.model.pod_controllers import POD_CONTROLLERS

ITEM = "[]"  # in a path: an item of a list, or the value under a key that is not constant
KEY = "{}"  # in a path: a key of a map
OPERATION, HAS_OBJECT, HAS_OLD_OBJECT, TEMPLATE = "operation", "has object", "has old object", "template"

Question: TypeAlias = str | tuple[str, ...]

_KINDS = {"string": str, "integer": int, "boolean": bool, "number": None, ANY: None}
_CONTROLLERS = [each.kind for each in POD_CONTROLLERS]
_TEMPLATES = {"Pod": (), "PodTemplate": ("template",)} | {
    each.kind: each.template for each in POD_CONTROLLERS
}
# By field, the types that validation lets no object be without it in, or in which it is no pointer.
_REQUIRED = {
    "metadata": ("PodTemplateSpec",),
    "spec": ("Pod", "PodTemplateSpec", "JobTemplateSpec", *_CONTROLLERS),
    "template": ("PodTemplate", *(f"{kind}Spec" for kind in _CONTROLLERS if kind != "CronJob")),
    "jobTemplate": ("CronJobSpec",),
    "containers": ("PodSpec",),
    "name": ("Container", "EphemeralContainer", "Volume"),
}
# In k8s.io/api 0.28 to 0.35, the names of the timestamps, and of the pointers, slices and maps with no omitempty.
_NULLABLE = frozenset(
    """acquireTime addresses admissionReviewVersions allocationTimestamp apiGroup apiGroups completionTime
    conditions containerName creationTimestamp currentMetrics default deletionTimestamp deprecatedFirstTimestamp
    deprecatedLastTimestamp devices drivers endpoints eventTime finishedAt firstTimestamp lastHeartbeatTime
    lastObservedTime lastPhaseTransitionTime lastProbeTime lastScaleTime lastScheduleTime lastSuccessfulTime
    lastTimestamp lastTransitionTime lastUpdateTime limits monitors names namespaces nodeSelectorTerms
    nominalConcurrencyShares nonResourceRules nonResourceURLs onExitCodes onPodConditions paths pathType ports
    renewTime request requestMappings requests resourceRules resources rules scope secretNamespace secretRef
    selector service sideEffects sources startedAt startTime subjects time timeAdded topologyKeys values
    verbs""".split()  # noqa: SIM905
)
# These have some of those names, for fields that are never null, and policies read them often.
_NEVER_NULL = ("Container", "EphemeralContainer", "ResourceRequirements", "ServiceSpec")
_NULLABLE_VALUES = ("data", "binaryData", "extra", "disruptedPods")
_OUTSIDE_THE_API = ("apiextensions.", "apiregistration.")  # their structs are in other modules


class Guarantee(NamedTuple):
    kind: type | None = None  # None for any
    present: bool = False
    nullable: bool = False


@cache
def built_in_schemas() -> Schemas:
    return Schemas()


class RequestShape:
    """A kind and an operation. It notes what it is asked, so that a rule is printed once for all that agree."""

    def __init__(self, operation: str, type_name: str = ANY, divisor: int = 1) -> None:
        self.divisor = divisor  # of the limits on an object's size
        self.is_built_in = type_name != ANY
        self.asked: dict[Question, object] = {}
        self._operation = operation
        self._template = _TEMPLATES.get(type_name.rpartition(".")[2])
        self._type_name = type_name

    @property
    def operation(self) -> str:
        self.asked[OPERATION] = self._operation
        return self._operation

    @property
    def template(self) -> tuple[str, ...] | None:
        """Where the object has a Pod's metadata and spec."""
        self.asked[TEMPLATE] = self._template
        return self._template

    def has(self, which: str) -> bool:
        """HAS_OBJECT or HAS_OLD_OBJECT."""
        found = self.asked[which] = self._answer(which) is True
        return found

    def at(self, path: tuple[str, ...]) -> Guarantee:
        found = self.asked[path] = _look_up(self._type_name, path)[1]
        return found

    def agrees_with(self, other: "RequestShape") -> bool:
        return self.is_built_in == other.is_built_in and all(
            self._answer(question) == answer for question, answer in other.asked.items()
        )

    def most_characters(self, path: tuple[str, ...]) -> int:
        depth = path.count(ITEM) + path.count(KEY)
        return limits.most_characters(path[-1:] in (("name",), ("image",), (KEY,)), depth, self.divisor)

    def _answer(self, question: Question) -> object:
        if isinstance(question, tuple):
            return _look_up(self._type_name, question)[1]
        if question in (OPERATION, TEMPLATE):
            return self._operation if question == OPERATION else self._template
        return (
            self._operation != "DELETE" if question == HAS_OBJECT else self._operation in ("UPDATE", "DELETE")
        )


@lru_cache(maxsize=2048)
def _look_up(root: str, path: tuple[str, ...]) -> tuple[str, Guarantee]:
    return _member(_look_up(root, path[:-1])[0], path) if path else (root, Guarantee(dict, present=True))


def _member(holder: str, path: tuple[str, ...]) -> tuple[str, Guarantee]:
    field = path[-1]
    if field == KEY:
        return "string", Guarantee(str)
    if holder == ANY or holder.startswith(_OUTSIDE_THE_API):
        return ANY, Guarantee()
    if holder[:2] in ("[]", "{}"):
        inner = "string" if holder[2:] == ANY else holder[2:]  # Those are all quantities.
        return inner, Guarantee(_kind_of(inner), nullable=path[-2] in _NULLABLE_VALUES)
    fields = built_in_schemas().types.get(holder, {})
    if field not in fields:
        return ANY, Guarantee()
    inner = fields[field]
    owner = holder.rpartition(".")[2]
    present = owner in _REQUIRED.get(field, ()) or path == ("metadata",)
    return inner, Guarantee(_kind_of(inner), present, field in _NULLABLE and owner not in _NEVER_NULL)


def _kind_of(type_name: str) -> type | None:
    return list if type_name.startswith("[]") else _KINDS.get(type_name, dict)
