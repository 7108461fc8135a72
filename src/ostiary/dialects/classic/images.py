"""Finds an object's images, for the `images` variable."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import TypeAlias

from msgspec import Struct

from ostiary.dialects.classic.expressions import read_query
from ostiary.documents.fields import Field
from ostiary.lang.jmespath.compiler import compile_search
from ostiary.lang.jmespath.functions.strings import normalize_image, pinned_or_tagged
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError
from ostiary.model.image_reference import parse_image
from ostiary.model.patch import escape_token
from ostiary.model.pod_controllers import POD_CONTROLLERS
from ostiary.model.values import Json, JsonObject, dig


class Extractor(Struct, frozen=True):
    """`path` leads to objects, with `*` for every item; each has its image at `value`, and goes by `key`."""

    group: str
    path: tuple[str, ...]
    value: str = "image"
    key: str = "name"
    adjust: Callable[[Scope, Json], Json] | None = None


Extractors: TypeAlias = Mapping[str, tuple[Extractor, ...]]

_STANDARD: Extractors = {
    kind: tuple(
        Extractor(group, (*template, "spec", group, "*"))
        for group in ("initContainers", "containers", "ephemeralContainers")
    )
    for kind, template in (("Pod", ()), *((each.kind, each.template) for each in POD_CONTROLLERS))
}


def read_extractors(field: Field) -> Extractors:
    """By kind. Those of a rule take the place of the standard ones."""
    return {**_STANDARD, **{kind: tuple(map(_read_extractor, field[kind])) for kind in field.mapping()}}


def _read_extractor(field: Field) -> Extractor:
    field.only("path", "value", "name", "key", "jmesPath")
    path = [step.strip() for step in field["path"].required().text().split("/") if step.strip()]
    value = field["value"].text() or (path.pop() if path else "")
    adjust = (
        compile_search(read_query(field["jmesPath"], rooted_at_scope=False))
        if field["jmesPath"].text()
        else None
    )
    return Extractor(field["name"].text() or "custom", tuple(path), value, field["key"].text(), adjust)


def images_in(
    scope: Scope, extractors: Extractors, by_pointer: bool = False
) -> dict[str, dict[str, JsonObject]]:
    """By group and key, the parts of each image, and the `jsonPointer` to it.

    Of images with one key only the last is kept, unless they go `by_pointer`.
    """
    subject = scope.context.request.subject
    found: dict[str, dict[str, JsonObject]] = {}
    for extractor in extractors.get(str(dig(subject, "kind")), ()):
        for pointer, holder in _holders(subject, extractor.path):
            written = holder.get(extractor.value)
            if isinstance(written, str) and written.strip():
                pointer = f"{pointer}/{escape_token(extractor.value)}"
                image = extractor.adjust(scope, written) if extractor.adjust else written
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
    return _parts(written) | {"jsonPointer": pointer}


@lru_cache(maxsize=512)
def _parts(written: str) -> JsonObject:
    image = normalize_image(written)
    assert image is not None
    parts = {
        "registry": image.registry,
        "path": image.repository,
        "name": image.repository.rpartition("/")[2],
        "tag": image.tag,
        "digest": image.digest,
        "reference": pinned_or_tagged(image),
        "referenceWithTag": f"{image.registry}/{image.repository}:{image.tag}",
    }
    return {key: text for key, text in parts.items() if text}
