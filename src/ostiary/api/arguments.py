"""Checks and copies what a caller passes. A mistake raises, since it might otherwise match no rule and pass."""

from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import msgspec

from ostiary.documents.document import Document
from ostiary.documents.files import find_files, unwrap_list
from ostiary.model.errors import InputError, Origin
from ostiary.model.request import OPERATIONS
from ostiary.model.values import Json, JsonObject
from ostiary.tools.inputs.resources import check_object

Manifest: TypeAlias = Mapping[str, Json]
Source: TypeAlias = "str | PathLike[str] | Manifest | Iterable[Source]"


class _User(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    username: str | None = None
    uid: str | None = None
    groups: list[str] | None = None
    extra: dict[str, list[str]] | None = None


def paths_and_documents(source: Source, argument: str) -> tuple[list[Path], list[Document]]:
    paths, documents = [], []
    for each in _flattened(source, argument):
        if isinstance(each, Mapping):
            documents += [_checked(item) for item in unwrap_list(Document(_as_json(each, argument)))]
        elif each and find_files([Path(each)], dot_files=True):
            paths.append(Path(each))
        else:
            raise InputError("holds no YAML or JSON file", Origin(str(each) or '""'))
    return paths, documents


def read_object(manifest: object, argument: str) -> Document:
    if not isinstance(manifest, Mapping):
        raise TypeError(f"{argument} must be a dict, as yaml.safe_load gives, not {type(manifest).__name__}")
    document = Document(_as_json(manifest, argument))
    if list(unwrap_list(document)) != [document]:
        raise ValueError(f"{argument} is a list of objects; admit them one by one")
    try:
        return _checked(document)
    except InputError as error:
        raise ValueError(f"{argument}: {error}") from None


def read_operation(operation: str | None, has_old: bool) -> str:
    if operation is None:
        return "UPDATE" if has_old else "CREATE"
    if operation not in OPERATIONS:
        raise ValueError(f"operation is one of {', '.join(OPERATIONS)}, not {operation!r}")
    if has_old and operation in ("CREATE", "CONNECT"):
        raise ValueError(f"a {operation} has no old object; leave out old, or use UPDATE")
    return operation


def read_user(user: str | Manifest | None) -> JsonObject:
    try:
        checked = msgspec.convert({"username": user} if isinstance(user, str) else user or {}, _User)
    except msgspec.ValidationError as error:
        raise ValueError(f"user is a name, or a dict of username, uid, groups and extra: {error}") from None
    info: JsonObject = msgspec.to_builtins(checked)
    return info


def _flattened(source: Source, argument: str) -> Iterator["str | PathLike[str] | Manifest"]:
    if isinstance(source, str | PathLike | Mapping):
        yield source
    elif isinstance(source, Iterable):
        for each in source:
            yield from _flattened(each, argument)
    else:
        raise TypeError(f"{argument} takes paths and dicts, not {type(source).__name__}")


def _checked(document: Document) -> Document:
    check_object(document)
    return document


def _as_json(manifest: Manifest, argument: str) -> Json:
    """A copy as the API server would get it, with timestamps and numeric keys as text."""
    try:
        return msgspec.json.decode(msgspec.json.encode(dict(manifest)))
    except TypeError as error:
        raise TypeError(f"{argument} holds what is not JSON: {error}") from None
