"""How a running rule asks about an image, and what it learns from the other rules of its request."""

import re
from collections.abc import Callable
from functools import lru_cache

import msgspec

from ostiary.lang.scope import Context
from ostiary.model.errors import EvalError
from ostiary.model.image_demand import Demand, RegistryAccess
from ostiary.model.image_reference import DOCKER_IO, parse_image, qualified
from ostiary.model.lookups import ImageCheck, NoSource
from ostiary.model.values import Json, JsonObject, dig

_VERIFIED = "verified image"
_NEEDLESS_IN_A_HOST = re.compile(r"\.(?=:|$)|:0*443$|(?<=:)0+(?=[0-9]+$)")
_HUB_ALIASES = ("index.docker.io", "registry-1.docker.io")


class Unverified(Exception):
    """The registry answered, and the image is not what was demanded."""


@lru_cache(maxsize=1024)
def spellings(image: str) -> tuple[str, ...]:
    """The names that a pattern may cover an image by. A digest does not hide it, nor does `GHCR.IO.:443`."""
    names = image, usual_name(image)
    return tuple(dict.fromkeys(form for name in names for form in (name, name.partition("@")[0])))


def usual_name(image: str) -> str:
    parts = parse_image(image)
    if parts is None or not parts.registry:
        return image
    registry = _NEEDLESS_IN_A_HOST.sub("", parts.registry.lower())
    return (DOCKER_IO if registry in _HUB_ALIASES else registry) + image[len(parts.registry) :]


def digest_of(context: Context, image: str, access: RegistryAccess) -> str:
    """The digest that an image names, or that its tag points to. It stays the same for a whole review."""
    parts = parse_image(image)
    if parts is None:
        raise Unverified(f"could not parse reference: {image}")
    return parts.digest or str(_ask(context, _query(qualified(image), Demand(access)))["digest"])


def verify(context: Context, image: str, demand: Demand) -> list[JsonObject]:
    """Return the statements that the demand names, or raise Unverified. Only a digest is ever verified."""
    digest = digest_of(context, image, demand.access)
    statements: list[JsonObject] = _ask(context, _query(qualified(image), demand, digest))["statements"]
    return statements


def verify_message(context: Context, demand: Demand, made: Callable[[str, str], bool]) -> None:
    """Raise Unverified unless the demand's signer signed its message. `made` judges a key and a signature."""
    answer = context.lookup(ImageCheck("", msgspec.json.encode(demand).decode(), watched=True))
    if "failure" in answer and not any(made(*pair) for pair in answer.get("unless", ())):
        raise Unverified(answer["failure"])


def pinned_digest(context: Context, image: str, access: RegistryAccess) -> str:
    """The digest to add to a tag, or nothing: validation meets the same fault, and reports it."""
    try:
        return digest_of(context, image, access)
    except (Unverified, EvalError):
        return ""


def explain_unpinned(context: Context, image: str, access: RegistryAccess) -> None:
    """Raise if a tag is still there because its registry fails: that is an error, not a missing digest."""
    try:
        digest_of(context, image, access)
    except (Unverified, NoSource):
        return


def with_pod_secrets(access: RegistryAccess, context: Context, pod_spec: Json) -> RegistryAccess:
    """Add the Secrets that the kubelet would pull with."""
    listed = dig(pod_spec, "imagePullSecrets")
    if not (isinstance(listed, list) and (namespace := context.request.namespace)):
        return access
    names = (dig(each, "name") for each in listed)
    own = (f"{namespace}/{name}" for name in names if isinstance(name, str) and name and "/" not in name)
    return RegistryAccess((*access.pull_secrets, *own), access.insecure, access.providers)


def note_verified(context: Context, image: str) -> None:
    context.memo[_VERIFIED, context.policy.namespace, _identity(qualified(image))] = True


def was_verified(context: Context, image: str) -> bool:
    """Tell whether a rule that ran before vouched for an image. A tenant's word counts for no other."""
    identity = _identity(qualified(image))
    return any((_VERIFIED, tenant, identity) in context.memo for tenant in ("", context.policy.namespace))


@lru_cache(maxsize=1024)
def _identity(image: str) -> object:
    parts = parse_image(image)
    if parts is None:
        return image
    return parts.registry or DOCKER_IO, parts.repository, parts.digest or parts.tag or "latest"


def _ask(context: Context, query: ImageCheck) -> JsonObject:
    answer: JsonObject = context.lookup(query)
    if "failure" in answer:
        raise Unverified(answer["failure"])
    return answer


@lru_cache(maxsize=1024)
def _query(image: str, demand: Demand, digest: str = "") -> ImageCheck:
    reference = image if not digest or "@" in image else f"{image}@{digest}"
    return ImageCheck(reference, _encoded(demand), watched=demand.cached and bool(digest))


@lru_cache(maxsize=256)
def _encoded(demand: Demand) -> str:
    return msgspec.json.encode(demand).decode()
