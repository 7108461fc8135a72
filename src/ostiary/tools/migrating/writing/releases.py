"""Finds what a converted policy uses that the oldest supported Kyverno does not have."""

from collections.abc import Iterator

from ostiary.backends.cel.text.syntax import is_name, nodes_below
from ostiary.lang.cel import tree
from ostiary.model.values import JsonObject, dig

OLDEST_KYVERNO = "1.17"

_FUNCTIONS = ("json.marshal", "regex.replace")
_FUNCTIONS_BY_KIND = {"MutatingPolicy": ("base64.encode", "base64.decode", "md5", "sha1", "sha256")}
_FIELDS_BY_KIND = {
    "MutatingPolicy": ("auditAnnotations",),
    "GeneratingPolicy": ("auditAnnotations", "useServerSideApply", "evaluation.skipBackgroundRequests"),
}


def too_new(kind: str, spec: JsonObject) -> Iterator[str]:
    """Name each function and field for which that Kyverno would refuse the policy."""
    kind = kind.removeprefix("Namespaced")
    for node in nodes_below(spec):
        if isinstance(node, tree.Call):
            name = f"{tree.dotted_name(node.target)}.{node.name}" if node.target else node.name
            if name in (*_FUNCTIONS, *_FUNCTIONS_BY_KIND.get(kind, ())):
                yield f"{name}()"
        elif is_name(node, "authorizer"):
            yield "authorizer"
    for path in _FIELDS_BY_KIND.get(kind, ()):
        if dig(spec, *path.split(".")) is not None:
            yield f"spec.{path}"
