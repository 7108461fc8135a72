"""Reads the files of Kyverno's command line (`cli.kyverno.io`) that describe the user and the cluster."""

from pathlib import Path

from msgspec import Struct

from ostiary.documents.document import Document
from ostiary.documents.fields import Field
from ostiary.documents.files import read_documents
from ostiary.model.errors import InputError, Origin
from ostiary.model.values import JsonObject

GROUP = "cli.kyverno.io"
_IMAGE_FIELDS = (
    "image",
    "resolvedImage",
    "registry",
    "repository",
    "tag",
    "digest",
    "imageIndex",
    "manifest",
)


class UserInfo(Struct, frozen=True):
    info: JsonObject = {}
    roles: JsonObject | None = None  # as a UserRoles query is answered


class Surroundings(Struct, frozen=True):
    """The objects and images that lookups find."""

    objects: tuple[JsonObject, ...] = ()
    images: tuple[JsonObject, ...] = ()


def fields(field: Field, *known: str) -> Field:
    """Refuse unknown keys, and spell the others as `known` does: in these files their case is free."""
    spelling = {name.lower(): name for name in known}
    respelt = {spelling.get(key.lower(), key): value for key, value in field.mapping().items()}
    return Field(field.document, field.path, respelt).only(*known)


def typed_root(document: Document, kind: str, *known: str) -> Field:
    """The root of a document of this kind. Kyverno wants a kind and an apiVersion, but takes any: `Value`."""
    root = fields(Field.root(document), "apiVersion", "kind", "metadata", *known)
    for key, wanted in (("apiVersion", f"{GROUP}/v1alpha1"), ("kind", kind)):
        if not root[key].text():
            raise root[key].error(f'is required; add "{key}: {wanted}"')
    return root


def read_root(path: str | Path, kind: str, *known: str) -> Field:
    documents = read_documents([path])
    if len(documents) != 1:
        raise InputError(f"holds {len(documents)} documents; it must hold one {kind}", Origin(str(path)))
    return typed_root(documents[0], kind, *known)


def read_user(path: str | Path) -> UserInfo:
    root = read_root(path, "UserInfo", "userInfo", "roles", "clusterRoles")
    info = fields(root["userInfo"], "username", "uid", "groups", "extra")
    info["username"].text(), info["groups"].texts()
    roles = {key: list(root[key].texts()) for key in ("roles", "clusterRoles")}
    given = {key: value for key, value in info.mapping().items() if value is not None}
    return UserInfo(given, roles if any(roles.values()) else None)


def read_context(path: str | Path) -> Surroundings:
    spec = fields(read_root(path, "Context", "spec")["spec"], "resources", "images")
    return Surroundings(inline_objects(spec["resources"]), tuple(map(_image, spec["images"])))


def read_cluster_resources(path: str | Path, folder: Path) -> list[JsonObject]:
    """The objects of a ClusterResource file, and its CRDs, whose paths start from `folder`."""
    spec = fields(read_root(path, "ClusterResource", "spec")["spec"], "resources", "crds")
    definitions = read_documents(folder / name for name in spec["crds"].texts())
    return [*(Field.root(document).mapping() for document in definitions), *inline_objects(spec["resources"])]


def inline_objects(field: Field) -> tuple[JsonObject, ...]:
    for item in field:
        item["apiVersion"].required().text(), item["kind"].required().text(), item["metadata"].mapping()
    return tuple(item.mapping() for item in field)


def _image(field: Field) -> JsonObject:
    image = fields(field, *_IMAGE_FIELDS, "config")
    image["image"].required().text()
    return {"configData" if key == "config" else key: value for key, value in image.mapping().items()}
