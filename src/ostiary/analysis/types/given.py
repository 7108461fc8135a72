"""The types that no OpenAPI document describes: the request, the bodies of subresources, and images."""

from ostiary.analysis.schemas import ANY, OBJECT_FIELDS

OTHER_KIND = "given.OtherKind"  # an object with no schema: it may have any field besides these
REQUEST, REVIEW, IMAGES, IMAGE = "given.AdmissionRequest", "given.Review", "given.Images", "given.Image"
SUBJECT = "given.Subject"  # stands for the types of the kinds that a rule matches


def _fields(type_name: str, names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), type_name)


_REQUEST = (
    _fields("string", "uid name namespace operation subResource requestSubResource")
    | _fields("given.GroupVersionKind", "kind requestKind")
    | _fields("given.GroupVersionResource", "resource requestResource")
    | _fields(SUBJECT, "object oldObject")
    | _fields("[]string", "roles clusterRoles")
    | {"userInfo": "authentication.v1.UserInfo", "dryRun": "boolean", "options": ANY}
)
_STREAMS = _fields("string", "apiVersion kind container") | _fields("boolean", "stdin stdout stderr tty")

TYPES = {
    OTHER_KIND: OBJECT_FIELDS,
    REQUEST: _REQUEST,
    REVIEW: _REQUEST | {"namespaceObject": "core.v1.Namespace", "_unstable": ANY},
    "given.GroupVersionKind": _fields("string", "group version kind"),
    "given.GroupVersionResource": _fields("string", "group version resource"),
    IMAGES: _fields("{}" + IMAGE, "containers initContainers ephemeralContainers"),
    IMAGE: _fields("string", "registry path name tag digest reference referenceWithTag jsonPointer"),
    "given.PodExecOptions": _STREAMS | {"command": "[]string"},
    "given.PodAttachOptions": _STREAMS,
    "given.Scale": OBJECT_FIELDS | {"spec": "given.ScaleSpec", "status": "given.ScaleStatus"},
    "given.ScaleSpec": {"replicas": "integer"},
    "given.ScaleStatus": {"replicas": "integer", "selector": "string"},
}
# The reviews of these subresources carry the whole object.
WHOLE = ("", "status", "ephemeralcontainers", "resize", "finalize", "approval")
SUBRESOURCES = {
    "exec": "given.PodExecOptions",
    "attach": "given.PodAttachOptions",
    "scale": "given.Scale",
    "binding": "core.v1.Binding",
}
