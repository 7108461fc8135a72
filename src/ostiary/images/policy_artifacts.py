"""Policies as OCI artifacts, in the two formats of `kyverno oci`.

Up to Kyverno 1.19 each policy is a layer. From 1.20 on, a bundle has one archive of files and an index.
"""

import gzip
import io
import re
import tarfile
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

import orjson
from msgspec import Struct

from ostiary.documents.document import Document
from ostiary.documents.yaml_writer import dump_yaml
from ostiary.images.registry import Descriptor, digest_of
from ostiary.images.transport import BadContent
from ostiary.model.compression import gunzip

_LAYERS_CONFIG = "application/vnd.cncf.kyverno.config.v1+json"
_POLICY_LAYER = "application/vnd.cncf.kyverno.policy.layer.v1+yaml"
_BUNDLE_CONFIG = "application/vnd.cncf.kyverno.bundle.config.v1+json"
_BUNDLE_LAYER = "application/vnd.cncf.kyverno.bundle.content.v1.tar+gzip"
_BUNDLE_VERSION = "1.0.0"
# Ostiary's own: the pushed folders whole, for `ostiary test`. Kyverno passes over it.
_TESTS_LAYER = "application/vnd.ostiary.tests.v1.tar+gzip"
_ANNOTATION = "io.kyverno.image."
MAX_FILES = 10_000
MAX_BYTES = 100 * 1024 * 1024


class Blob(Struct, frozen=True):
    media_type: str
    content: bytes
    annotations: dict[str, str] = {}


class PolicyArtifact(Struct, frozen=True):
    config: Blob
    layers: list[Blob]
    annotations: dict[str, str] = {}


def as_layers(documents: Sequence[Document], tests: Mapping[str, bytes]) -> PolicyArtifact:
    layers = []
    for each in documents:
        notes = {_ANNOTATION + key: text for key, text in _identity(each).items() if text}
        layers.append(Blob(_POLICY_LAYER, dump_yaml(each.body).encode(), notes))
    if tests:
        layers.append(Blob(_TESTS_LAYER, _archive(tests)))
    config = {"rootfs": {"type": "layers", "diff_ids": [digest_of(each.content) for each in layers]}}
    return PolicyArtifact(Blob(_LAYERS_CONFIG, orjson.dumps(config)), layers)


def as_bundle(documents: Sequence[Document]) -> PolicyArtifact:
    """Each document gets a file of its own, so the index does not depend on how a reader splits files."""
    files, index = {}, []
    for position, each in enumerate(documents):
        path = _file_name(position, each.name)
        files[path] = dump_yaml(each.body).encode()
        group = "exceptions" if each.kind == "PolicyException" else "policies"
        place = {"path": path, "documentIndex": 0, "digest": digest_of(files[path]), "set": group}
        index.append(_identity(each) | place)
    sets = [{"name": name, "type": name} for name in dict.fromkeys(each["set"] for each in index)]
    config = orjson.dumps({"formatVersion": _BUNDLE_VERSION, "sets": sets, "resources": index})
    notes = {"io.kyverno.bundle.format-version": _BUNDLE_VERSION}
    return PolicyArtifact(Blob(_BUNDLE_CONFIG, config), [Blob(_BUNDLE_LAYER, _archive(files))], notes)


def wanted_layers(layers: Sequence[Descriptor], *, tests: bool) -> list[Descriptor]:
    """Those with the policies, or with the tests if there are any. An unknown one may hold a policy."""
    for layer in layers:
        if layer.media_type not in (_POLICY_LAYER, _BUNDLE_LAYER, _TESTS_LAYER):
            raise BadContent(f"has a layer of the type {layer.media_type[:100]}; make it with `ostiary push`")
    suites = [each for each in layers if each.media_type == _TESTS_LAYER]
    wanted = suites if tests and suites else [each for each in layers if each.media_type != _TESTS_LAYER]
    if not wanted:
        raise BadContent("holds no policy; make it with `ostiary push`")
    if len(wanted) > MAX_FILES or sum(abs(each.size) for each in wanted) > MAX_BYTES:
        raise BadContent(f"has over {MAX_FILES} layers, or over {MAX_BYTES} bytes; split it")
    if len(wanted) > 1 and any(each.media_type != _POLICY_LAYER for each in wanted):
        raise BadContent("has an archive beside other layers; make it with `ostiary push`")
    return wanted


def files_in(layers: Sequence[Descriptor], contents: Sequence[bytes]) -> dict[str, bytes]:
    """The files of the wanted layers, by paths that cannot lead out of a folder."""
    if layers[0].media_type != _POLICY_LAYER:
        return _unpacked(contents[0])
    names = ((each.annotations or {}).get(f"{_ANNOTATION}name", "policy") for each in layers)
    return {_file_name(position, name): contents[position] for position, name in enumerate(names)}


def _identity(document: Document) -> dict[str, str]:
    return {
        "apiVersion": document.api_version,
        "kind": document.kind,
        "namespace": document.namespace,
        "name": document.name,
    }


def _file_name(position: int, name: str) -> str:
    """Numbered, since `apply` mutates in the order of the files."""
    return f"{position:04}-{re.sub(r'[^A-Za-z0-9.-]', '-', name[:80])}.yaml"


def _archive(files: Mapping[str, bytes]) -> bytes:
    """The same files give the same bytes: it holds no time and no owner."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for path, content in sorted(files.items()):
            entry = tarfile.TarInfo(path)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return gzip.compress(packed.getvalue(), mtime=0)


def _unpacked(content: bytes) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    try:
        plain = gunzip(content, MAX_BYTES)
        with tarfile.open(fileobj=io.BytesIO(plain), mode="r:") as archive:
            for count, entry in enumerate(archive):
                path = PurePosixPath(entry.name)
                if count >= MAX_FILES:
                    raise BadContent(f"has over {MAX_FILES} files; split it")
                if entry.isdir():
                    continue
                is_inside = not path.is_absolute() and ".." not in path.parts
                if not (entry.isfile() and is_inside) or str(path) in files:
                    raise BadContent(
                        f"holds {entry.name[:100]!r}, which is a link, outside it, or there twice"
                    )
                files[str(path)] = plain[entry.offset_data : entry.offset_data + entry.size]
    except (tarfile.TarError, ValueError) as error:
        raise BadContent(f"holds an unusable archive: {error}") from None
    return files
