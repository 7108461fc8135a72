"""Reads the objects to evaluate, filled in as far as an API server would have."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TypeAlias

from msgspec import Struct

from ostiary.documents.document import Document
from ostiary.documents.fields import Field, suggest
from ostiary.documents.files import find_files, iterate_files, read_documents, read_text
from ostiary.documents.streaming import stream_documents
from ostiary.documents.yaml_reader import parse_documents
from ostiary.facts.catalog import Catalog, built_in_kinds
from ostiary.model.errors import InputError, Origin
from ostiary.model.kinds import guess_plural
from ostiary.model.request import OPERATIONS
from ostiary.model.values import Json, JsonObject, describe_type, dig

Warn: TypeAlias = Callable[[str], None]

_KIND = re.compile(r"[A-Za-z][A-Za-z0-9-]*")
MAP_FIELDS = frozenset(("annotations", "labels", "matchLabels", "nodeSelector", "data", "stringData"))


class ObjectIdentity(Struct, frozen=True):
    api_version: str
    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.api_version}/{self.kind}/{self.namespace}/{self.name}" if self.kind else self.name


class OfflineSubject(Struct, frozen=True, eq=False):
    """What policies are evaluated against: an object, or a JSON payload, which is named for its file."""

    body: Json
    identity: ObjectIdentity
    request: JsonObject | None = None  # the AdmissionRequest, when the object came in a real one
    old: JsonObject | None = None  # what an UPDATE replaces; with none, the object itself
    is_stored: bool = False  # it was read from a cluster, and so exists whatever the policies say
    file: str = ""  # where its document starts, if that is known
    line: int = 0
    template: str = ""  # that Helm rendered it from

    @property
    def is_payload(self) -> bool:
        return not self.identity.kind

    @property
    def path(self) -> str:
        """As Kyverno's `apply` names it."""
        own = self.identity
        return "JSON payload" if self.is_payload else f"{own.namespace}/{own.kind}/{own.name}"


def identify(body: Json) -> ObjectIdentity:
    parts = (("apiVersion",), ("kind",), ("metadata", "namespace"), ("metadata", "name"))
    return ObjectIdentity(*(str(dig(body, *path) or "") for path in parts))


def read_objects(
    paths: Iterable[str | Path],
    warn: Warn,
    *,
    tolerant: bool = False,
    on_fault: Callable[[InputError], None] | None = None,
) -> list[Document]:
    """Read Kubernetes objects. In a folder, or when `tolerant`, anything else is left out with a warning.

    Any other fault raises InputError, or goes to `on_fault`.
    """
    objects: list[Document] = []
    for path in paths:
        files = find_files([path], dot_files=True)
        documents = read_documents(files, on_duplicate=partial(_warn_of_duplicate, warn), on_fault=on_fault)
        objects += _usable(documents, warn, tolerant, Path(path).is_dir(), on_fault)
    return objects


def stream_objects(
    paths: Iterable[str | Path], warn: Warn, on_fault: Callable[[InputError], None]
) -> Iterator[Document]:
    """As `read_objects`, in flat memory, for the objects of which there may be very many."""
    for path in paths:
        files = iterate_files([path], dot_files=True)
        documents = stream_documents(files, partial(_warn_of_duplicate, warn), on_fault)
        yield from _usable(documents, warn, False, Path(path).is_dir(), on_fault)


def read_payload(path: str | Path, name: str) -> OfflineSubject:
    documents = parse_documents(read_text(path), str(path), locate=False)
    if len(documents) != 1:
        raise InputError(f"holds {len(documents)} documents; a payload file holds one", Origin(str(path)))
    return OfflineSubject(documents[0].body, ObjectIdentity("", "", "", name), file=str(path))


def as_stored(body: JsonObject, catalog: Catalog, namespace: str = "default") -> JsonObject:
    """Give a namespaced object its namespace, and turn null labels and the like into empty maps."""
    return in_namespace(with_empty_maps(body), catalog, namespace)


def in_namespace(body: JsonObject, catalog: Catalog, namespace: str) -> JsonObject:
    if dig(body, "metadata", "namespace"):
        return body
    identity = identify(body)
    if not catalog.of_kind(identity.api_version, identity.kind).namespaced:
        return body
    return body | {"metadata": (body.get("metadata") or {}) | {"namespace": namespace}}


def namespace_named(name: str) -> JsonObject:
    metadata = {"name": name, "labels": {"kubernetes.io/metadata.name": name}}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}


def subjects_of(documents: Iterable[Document], catalog: Catalog, namespace: str = "") -> list[OfflineSubject]:
    """An AdmissionReview stands for the object that it is about."""
    subjects = []
    for document in documents:
        if is_review(document):
            subjects.append(reviewed(Field.root(document)["request"].required()))
        else:
            body = as_stored(document.body, catalog, namespace or "default")
            subjects.append(OfflineSubject(body, identify(body)))
    return subjects


def is_review(document: Document) -> bool:
    return (document.group, document.kind) == ("admission.k8s.io", "AdmissionReview")


def reviewed(request: Field) -> OfflineSubject:
    """The subject of an AdmissionRequest."""
    request["operation"].required().choice(OPERATIONS)
    for part, key in (("resource", "resource"), ("resource", "version"), ("kind", "kind")):
        request[part][key].required().text()
    body = request["object"].mapping() or request["oldObject"].mapping()
    own = identify(body)
    kind, namespace, name = (
        request["kind"]["kind"].text(),
        request["namespace"].text(),
        request["name"].text(),
    )
    return OfflineSubject(
        body, ObjectIdentity(own.api_version, kind, namespace, name or own.name), request.mapping()
    )


def check_object(document: Document) -> None:
    """Raise InputError for what no API server would take, since it might seem to pass every policy."""
    if fault := _missing_type(document) or _misspelt_kind(document):
        raise fault
    _check_parts(document)


def _warn_of_duplicate(warn: Warn, error: InputError) -> None:
    warn(f"{error} (the last one counts, as for kubectl)")


def _usable(
    documents: Iterable[Document],
    warn: Warn,
    tolerant: bool,
    in_folder: bool,
    on_fault: Callable[[InputError], None] | None,
) -> Iterator[Document]:
    for document in documents:
        try:
            if _is_usable(document, warn, tolerant, in_folder):
                yield document
        except InputError as error:
            if on_fault is None:
                raise
            on_fault(error)


def _is_usable(document: Document, warn: Warn, tolerant: bool, in_folder: bool) -> bool:
    fault = _missing_type(document)
    if fault and (tolerant or (in_folder and not _is_meant_as_object(document.body))):
        warn(f"{fault} (left out)")
        return False
    if not tolerant:
        check_object(document)
        return True
    if fault := _misspelt_kind(document):
        warn(str(fault))
    _check_parts(document)
    return True


def _check_parts(document: Document) -> None:
    Field.root(document)["metadata"].mapping()
    if is_review(document):
        reviewed(Field.root(document)["request"].required())


def _is_meant_as_object(body: Json) -> bool:
    """It lacks only the right spelling of a key. Chart.yaml and values lack more."""
    return dig(body, "metadata", "name") is not None and all(
        key in body or _misspelling_of(key, body) for key in ("apiVersion", "kind")
    )


def _misspelling_of(key: str, body: JsonObject) -> str:
    return next((written for written in body if written != key and suggest(written, [key])), "")


def _missing_type(document: Document) -> InputError | None:
    body = document.body
    if not isinstance(body, dict):
        return InputError(f"is {describe_type(body)}, not a Kubernetes object", document.origin())
    for key, value in (("apiVersion", document.api_version), ("kind", document.kind)):
        if not value:
            remedy = f'rename "{misspelt}"' if (misspelt := _misspelling_of(key, body)) else "add it"
            return InputError(f"has no {key}, so it is not a Kubernetes object; {remedy}", document.origin())
    return None


def _misspelt_kind(document: Document) -> InputError | None:
    """An object of a kind that cannot exist would match no policy, and so seem to pass them all."""
    kind, known = document.kind, built_in_kinds(document.group)
    is_near = kind not in known and any(kind.lower() in (each.lower(), guess_plural(each)) for each in known)
    if _KIND.fullmatch(kind) and not is_near:
        return None
    hint = suggest(kind, known) or "; use ASCII letters and digits"
    return InputError(f'"{kind}" is not a kind{hint}', document.origin("kind"))


def with_empty_maps(value: Json) -> Json:
    if isinstance(value, list):
        return [with_empty_maps(item) for item in value]
    if isinstance(value, dict):
        return {
            key: {} if item is None and key in MAP_FIELDS else with_empty_maps(item)
            for key, item in value.items()
        }
    return value
