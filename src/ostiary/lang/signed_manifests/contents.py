"""Gets the manifests that a signer signed, from an object's annotations or from a bundle in a registry."""

import base64
import hashlib
import io
import re
import tarfile
from collections.abc import Callable, Iterator
from functools import lru_cache

from msgspec.structs import replace

from ostiary.documents.files import unwrap_list
from ostiary.documents.yaml_reader import parse_documents
from ostiary.lang import image_checks
from ostiary.lang.image_checks import Unverified
from ostiary.lang.scope import Context
from ostiary.lang.signed_manifests.whole_messages import made
from ostiary.model.compression import GZIP, gunzip
from ostiary.model.errors import InputError
from ostiary.model.image_demand import (
    HASHES,
    MANIFEST_DOMAIN,
    Demand,
    MessageSignature,
    SignedMessage,
    Signer,
)
from ostiary.model.lookups import LookupFailed
from ostiary.model.values import JsonObject

MAX_BYTES = 4 * 1024 * 1024
_MAX_SIGNATURES = 8
_MAX_PART_LENGTH = 8192
_MAX_BUNDLES = 8
_PARTS = ("signature", "certificate", "bundle")


def signature_annotations(domain: str) -> Callable[[str], object]:
    """A test for the annotations that signing adds, and that so cannot have been signed."""
    domains = "|".join(map(re.escape, {domain, MANIFEST_DOMAIN}))
    return re.compile(rf"({domains})/(message|resourceBundleRef|({'|'.join(_PARTS)})(_[0-9]+)?)").fullmatch


def signed_by(context: Context, annotations: JsonObject, domain: str, signer: Signer) -> list[JsonObject]:
    """Nothing is parsed before its signature is verified. The signer's `repository` names bundles."""
    if signer.repository:
        return _in_bundles(context, signer.repository, signer)
    if named := annotations.get(f"{domain}/resourceBundleRef"):
        try:
            return _in_bundles(context, str(named), signer)
        except LookupFailed as error:
            # The requester picked the registry, and must not get an error that `failurePolicy` may ignore.
            raise Unverified(str(error)) from None
    message = annotations.get(f"{domain}/message")
    if not (message and isinstance(message, str)):
        raise Unverified(f"the annotation {domain}/message is missing")
    signed = SignedMessage(_digests(message), tuple(_signatures(annotations, domain)))
    image_checks.verify_message(
        context,
        Demand(signer=signer, message=signed),
        lambda key, signature: made(key, signature, _unpacked(message)),
    )
    return _in_message(message)


def _signatures(annotations: JsonObject, domain: str) -> Iterator[MessageSignature]:
    for suffix in ("", *(f"_{at}" for at in range(1, _MAX_SIGNATURES))):
        parts = [str(annotations.get(f"{domain}/{name}{suffix}") or "") for name in _PARTS]
        if parts[0] and max(map(len, parts)) <= _MAX_PART_LENGTH:
            yield MessageSignature(*parts)


def _unpacked(message: str) -> bytes:
    try:
        return gunzip(base64.b64decode(message), MAX_BYTES)
    except ValueError as error:
        raise Unverified(f"cannot read the signed message: {error}") from None


@lru_cache(maxsize=16)
def _digests(message: str) -> tuple[tuple[str, str], ...]:
    content = _unpacked(message)
    return tuple((name, hashlib.new(name, content).hexdigest()) for name in HASHES)


@lru_cache(maxsize=16)
def _in_message(message: str) -> list[JsonObject]:
    return _manifests_in([_unpacked(message)])


def _in_bundles(context: Context, references: str, signer: Signer) -> list[JsonObject]:
    names = [each.strip() for each in references.split(",")]
    if len(names) > _MAX_BUNDLES:
        raise Unverified(f"over {_MAX_BUNDLES} bundles are named")
    demand = Demand(signer=replace(signer, repository=""), layers=True)
    return [
        manifest
        for name in names
        for manifest in _in_layers(
            tuple(each["signedLayer"] for each in image_checks.verify(context, name, demand))
        )
    ]


@lru_cache(maxsize=4)
def _in_layers(layers: tuple[str, ...]) -> list[JsonObject]:
    return _manifests_in(list(map(base64.b64decode, layers)))


def _manifests_in(contents: list[bytes]) -> list[JsonObject]:
    """Each is YAML, or a compressed tar of YAML files."""
    texts, room = [], MAX_BYTES
    try:
        for content in contents:
            found = list(_files_in(gunzip(content, room))) if content.startswith(GZIP) else [content]
            texts += found
            room = max(room - sum(map(len, found)), 0)
        return [
            item.body
            for text in texts
            for document in parse_documents(
                text.decode("utf-8-sig"), locate=False, on_duplicate=lambda _: None
            )
            for item in unwrap_list(document)
            if isinstance(item.body, dict)
        ]
    except (ValueError, tarfile.TarError) as error:
        raise Unverified(f"cannot read the signed manifests: {error}") from None
    except InputError:  # Its words may quote a Secret.
        raise Unverified("cannot read the signed manifests: they are not valid YAML") from None


def _files_in(archive: bytes) -> Iterator[bytes]:
    with tarfile.open(fileobj=io.BytesIO(archive), mode="r:") as tar:
        for member in tar:
            is_yaml = member.isreg() and not member.issparse() and member.name.endswith((".yaml", ".yml"))
            if is_yaml and (file := tar.extractfile(member)):
                yield file.read()
