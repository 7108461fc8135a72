"""Finds what a converted policy uses that the oldest supported Kyverno does not have."""

from collections.abc import Iterator

from ostiary.backends.cel.text.syntax import functions_in, is_name
from ostiary.model.values import JsonObject, dig
from ostiary.tools.migrating.writing.specs import nodes_below

OLDEST_KYVERNO = "1.17"

_FUNCTIONS = ("json.marshal", "regex.replace")
_FUNCTIONS_BY_KIND = {"MutatingPolicy": ("base64.encode", "base64.decode", "md5", "sha1", "sha256")}
_FIELDS_BY_KIND = {
    "MutatingPolicy": ("auditAnnotations",),
    "GeneratingPolicy": ("auditAnnotations", "useServerSideApply", "evaluation.skipBackgroundRequests"),
}


def too_new(kind: str, spec: JsonObject) -> Iterator[str]:
    """Name each function and field for which that Kyverno would refuse the policy."""
    nodes, lacking = list(nodes_below(spec)), (*_FUNCTIONS, *_FUNCTIONS_BY_KIND.get(kind, ()))
    yield from (f"{name}()" for name in functions_in(nodes) if name in lacking)
    if any(is_name(node, "authorizer") for node in nodes):
        yield "authorizer"
    for path in _FIELDS_BY_KIND.get(kind, ()):
        if dig(spec, *path.split(".")) is not None:
            yield f"spec.{path}"
