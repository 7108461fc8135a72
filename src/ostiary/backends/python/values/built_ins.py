"""Derives values from the request: the object's images, and the parts of a service account's name."""

from collections.abc import Callable, Iterable
from functools import lru_cache, partial

from ostiary.ir.built_ins import Extractor, Extractors, ObjectImages, ServiceAccountPart
from ostiary.lang.jmespath.compiler import compile_search
from ostiary.lang.jmespath.functions.strings import pinned_or_tagged
from ostiary.lang.program import Program
from ostiary.lang.scope import Scope, UnknownName
from ostiary.model.errors import EvalError
from ostiary.model.image_reference import ImageReference, normalize_image, parse_image, shown_registry
from ostiary.model.patch import escape_token
from ostiary.model.pod_controllers import POD_SPECS
from ostiary.model.values import Json, JsonObject, dig

_ACCOUNT_PARTS = {"serviceAccountNamespace": 2, "serviceAccountName": 3}
_STANDARD: Extractors = {
    kind: tuple(
        Extractor(group, (*spec, group, "*"))
        for group in ("initContainers", "containers", "ephemeralContainers")
    )
    for kind, spec in POD_SPECS.items()
}


def compile_built_in(node: ObjectImages | ServiceAccountPart) -> Program:
    derive: Callable[[Scope], Json]
    if isinstance(node, ObjectImages):
        derive = CompiledExtractors(node.extractors).find
    else:
        derive = partial(_account_part, _ACCOUNT_PARTS[node.name])
    return Program(partial(_supplied_or, node.name, derive), node.name, frozenset())


def _supplied_or(name: str, derive: Callable[[Scope], Json], scope: Scope) -> Json:
    try:
        return derive(scope) if scope.parent is None else scope.parent[name]
    except UnknownName:
        return derive(scope)


def _account_part(position: int, scope: Scope) -> str:
    parts = str(dig(scope["request"], "userInfo", "username")).split(":")
    return parts[position] if len(parts) >= 4 and parts[:2] == ["system", "serviceaccount"] else ""


class CompiledExtractors:
    """A rule's extractors, with their searches compiled."""

    def __init__(self, extractors: Extractors) -> None:
        self._by_kind = _STANDARD | extractors
        self._searches = {
            (kind, position): compile_search(extractor.search.tree)
            for kind, listed in extractors.items()
            for position, extractor in enumerate(listed)
            if extractor.search
        }

    def find(self, scope: Scope, by_pointer: bool = False) -> dict[str, dict[str, JsonObject]]:
        """By group and key, the parts of each image, and the `jsonPointer` to it.

        Of images with one key only the last is kept, unless they go `by_pointer`.
        """
        subject = scope.context.request.subject
        kind = str(dig(subject, "kind"))
        found: dict[str, dict[str, JsonObject]] = {}
        for position, extractor in enumerate(self._by_kind.get(kind, ())):
            for pointer, holder in _holders(subject, extractor.path):
                written = holder.get(extractor.value)
                if isinstance(written, str) and written.strip():
                    pointer = f"{pointer}/{escape_token(extractor.value)}"
                    image = self._searches[kind, position](scope, written) if extractor.search else written
                    key = holder.get(extractor.key) if extractor.key and not by_pointer else pointer
                    if not isinstance(key, str):
                        raise EvalError(f'the image at {pointer} has no "{extractor.key}" to go by')
                    found.setdefault(extractor.group, {})[key] = _describe(image, pointer)
        return found


def _holders(subject: Json, path: tuple[str, ...]) -> list[tuple[str, JsonObject]]:
    found = [("", subject)]
    for step in path:
        if step == "*":
            found = [(f"{pointer}/{key}", item) for pointer, value in found for key, item in _entries(value)]
        else:
            token = escape_token(step)
            found = [(f"{pointer}/{token}", value[step]) for pointer, value in found if _has(value, step)]
    return [each for each in found if isinstance(each[1], dict)]


def _has(value: Json, key: str) -> bool:
    return isinstance(value, dict) and key in value


def _entries(value: Json) -> Iterable[tuple[str | int, Json]]:
    if isinstance(value, dict):
        return ((escape_token(key), item) for key, item in value.items())
    return enumerate(value) if isinstance(value, list) else ()


def _describe(written: Json, pointer: str) -> JsonObject:
    if not isinstance(written, str) or parse_image(written) is None:
        raise EvalError(f"invalid image {written!r} at {pointer}")
    return _parts(written, shown_registry()) | {"jsonPointer": pointer}


@lru_cache(maxsize=512)
def _parts(written: str, _registry: str) -> JsonObject:
    """The registry is in the cache's key, since it can change."""
    image = normalize_image(written)
    assert image is not None
    parts = {
        "registry": image.registry,
        "path": image.repository,
        "name": image.repository.rpartition("/")[2],
        "tag": image.tag,
        "digest": image.digest,
        "reference": pinned_or_tagged(image),
        "referenceWithTag": f"{ImageReference(image.registry, image.repository)}:{image.tag}",
    }
    return {key: text for key, text in parts.items() if text}
