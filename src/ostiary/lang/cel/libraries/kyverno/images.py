"""Image references, and what registries hold for them."""

from msgspec.structs import replace

from ostiary.lang.cel.declarations import Library, never_folded
from ostiary.lang.cel.libraries.kyverno.resources import LOOKUP_COST
from ostiary.lang.cel.values import Opaque
from ostiary.lang.scope import Context
from ostiary.model.errors import EvalError
from ostiary.model.image_reference import DOCKER_IO, parse_image, qualified
from ostiary.model.lookups import ImageData
from ostiary.model.values import JsonObject

LIBRARY = Library()

_DOCKER_HUB = "index.docker.io"  # as Kyverno's CEL calls it, unlike its `images` variable


class Image(Opaque, frozen=True):
    cel_name = "kyverno.image"
    registry: str
    repository: str
    tag: str
    digest: str


@LIBRARY.function("image", "parseImageReference")
@never_folded
def to_image(text: str) -> Image:
    parts = parse_image(qualified(text))
    if parts is None:
        raise EvalError(f"could not parse reference: {text}")
    registry = _DOCKER_HUB if parts.registry in ("", DOCKER_IO) else parts.registry
    is_official = registry == _DOCKER_HUB and "/" not in parts.repository
    repository = f"library/{parts.repository}" if is_official else parts.repository
    return Image(registry, repository, parts.tag or ("" if parts.digest else "latest"), parts.digest)


@LIBRARY.function("isImage")
def is_image(text: str) -> bool:
    return parse_image(text) is not None


@LIBRARY.method("registry")
def registry_of(image: Image) -> str:
    return image.registry


@LIBRARY.method("repository")
def repository_of(image: Image) -> str:
    return image.repository


@LIBRARY.method("tag")
def tag_of(image: Image) -> str:
    return image.tag


@LIBRARY.method("digest")
def digest_of(image: Image) -> str:
    return image.digest


@LIBRARY.method("containsDigest")
def contains_digest(image: Image) -> bool:
    return image.digest != ""


@LIBRARY.method("identifier")
def identifier_of(image: Image) -> str:
    return "@".join(part for part in (image.tag, image.digest) if part)


@LIBRARY.method("identifierWithSeparator")
def identifier_with_separator(image: Image) -> str:
    return f"@{image.digest}" if image.digest else f":{image.tag}"


@LIBRARY.function("image.GetMetadata", "image.getMetadata")
def metadata_of(context: Context, reference: str) -> JsonObject:
    return metadata_for(context, ImageData(reference))


def metadata_for(context: Context, query: ImageData) -> JsonObject:
    context.charge(LOOKUP_COST)
    image = to_image(query.reference)
    data = dict(context.lookup(replace(query, reference=qualified(query.reference))))
    derived = {
        "name": f"{image.registry}/{image.repository}",
        "tag": image.tag,
        "digest": image.digest or str(data.get("resolvedImage")).partition("@")[2],
        "config": data.pop("configData", None),
    }
    return {key: value for key, value in (derived | data).items() if value is not None}
