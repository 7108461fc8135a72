"""The variable `images` in CEL: the registry, path, name and tag of each container's image."""

from functools import reduce

from msgspec.structs import replace

from ostiary.backends.cel.expressions.scope import Findings, PrintScope
from ostiary.backends.cel.expressions.values import Value
from ostiary.backends.cel.text.code import literal
from ostiary.backends.cel.unprintable import Unprintable
from ostiary.model.image_reference import default_registry
from ostiary.model.pod_controllers import JOB_TEMPLATE, TEMPLATE

_GROUPS = ["containers", "initContainers", "ephemeralContainers"]
# CEL's image library normalises names in another way, so the text is taken apart by hand.
_HAS_REGISTRY = "container.image.matches('^(localhost|[^/]*[.:A-Z][^/]*)/')"
_UNPINNED = "container.image.split('@')[0]"
_PARTS = {
    "'path'": f"{_UNPINNED}.substring({_HAS_REGISTRY} ? container.image.indexOf('/') + 1 : 0).split(':')[0]",
    "'name'": f"{_UNPINNED}.find('[^/]*$').split(':')[0]",
    "?'tag'": f"{_UNPINNED}.find('[^/]*$').split(':')[?1]"
    ".or(container.image.contains('@') ? optional.none() : optional.of('latest'))",
}
# An invalid image must stay an error. The library also refuses a path of one character, so it gets a longer one.
_IS_VALID = "has(container.image) && image(container.image.replace('/', '/x', 1)).repository() != ''"


def images_of(scope: PrintScope) -> Value:
    spec = _pod_spec(scope)
    for group in _GROUPS:
        image = scope.field(scope.field(spec, group).item(""), "image")
        scope.compared(image, "nginx", "a.io/b:1", "localhost/library/a@sha256:" + "0" * 64)
    registry = f"{_HAS_REGISTRY} ? container.image.split('/')[0] : '{default_registry()}'"
    parts = {"'registry'": registry} | _PARTS
    scope.found.schemas.types["Image"] = {key.strip("?'"): "string" for key in parts}
    described = "{container.name: {" + ", ".join(f"{key}: {text}" for key, text in parts.items()) + "}}"
    containers = spec.or_else({}).code.then("[?kind].orValue([])")
    by_name = containers.call("transformMapEntry", "_", "container", _IS_VALID, described)
    by_group = literal(_GROUPS).call(
        "transformMapEntry", "_", "kind", f"size({containers}) > 0", f"{{kind: {by_name}}}"
    )
    return Value(by_group, "{}{}Image")


def _pod_spec(scope: PrintScope) -> Value:
    for template in ((), TEMPLATE, JOB_TEMPLATE):
        # Trying a place must not count as reading it.
        scratch = replace(scope, found=Findings(scope.found.schemas))
        if (
            reduce(scratch.field, (*template, "spec"), scratch.name("request.object?")).type
            == "core.v1.PodSpec"
        ):
            return reduce(scope.field, (*template, "spec"), scope.name("request.object?"))
    raise Unprintable(
        "the variable images is converted only in a rule about Pods, or about their controllers"
    )
