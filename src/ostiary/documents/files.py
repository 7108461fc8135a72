"""Finds and reads the YAML and JSON files under the paths that a user names."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from ostiary.documents.document import Document
from ostiary.documents.yaml_reader import Warn, parse_documents
from ostiary.model.errors import InputError, Origin
from ostiary.model.values import dig

MAX_FILE_BYTES = 64 * 1024 * 1024
_SUFFIXES = (".yaml", ".yml", ".json")
_BEFORE_SEPARATOR = re.compile(r"^(?=---\s)", re.MULTILINE)
_LATER_BYTE_ORDER_MARK = re.compile(r"^\ufeff+", re.MULTILINE)


def find_files(paths: Iterable[str | Path], *, dot_files: bool = False) -> list[Path]:
    """List each named file, and each folder's YAML and JSON files in order, once each.

    Names that start with a dot are left out, which also hides a mounted ConfigMap's `..data`.
    `dot_files` takes such files in, as kubectl does, but for the litter of macOS and Emacs.
    """
    found: dict[str, Path] = {}
    seen_folders: set[str] = set()
    for path in map(Path, paths):
        for file in _walk(path, seen_folders, dot_files) if path.is_dir() else [path]:
            found.setdefault(os.path.realpath(file), file)
    return list(found.values())


def read_text(path: str | Path) -> str:
    """Read a file, or standard input for `-`, in UTF-8, UTF-16 or UTF-32."""
    origin = Origin(str(path))
    try:
        if str(path) == "-":
            data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
        else:
            with open(path, "rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}; check the path", origin) from None
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"is larger than {MAX_FILE_BYTES >> 20} MiB; split it", origin)
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError("is not UTF-8 or UTF-16; save it as UTF-8", Origin(str(path), line)) from None


def read_documents(
    paths: Iterable[str | Path],
    *,
    locate: bool = True,
    on_duplicate: Warn | None = None,
    on_fault: Warn | None = None,
) -> list[Document]:
    """Read every document under the paths, with each `List` replaced by its items.

    A file or a document that cannot be read raises InputError, or goes to `on_fault` and spares the others.
    """
    documents: list[Document] = []
    for file in find_files(paths):
        text = ""
        parse = partial(parse_documents, file=str(file), locate=locate, on_duplicate=on_duplicate)
        try:
            text = _as_stream(read_text(file))
            documents += parse(text)
        except InputError as error:
            if on_fault is None:
                raise
            documents += _each_on_its_own(text, error, parse, on_fault)
    return [item for document in documents for item in unwrap_list(document)]


def unwrap_list(document: Document) -> Iterator[Document]:
    """Yield the objects of a list or a bare array; any other document as it is."""
    body = document.body
    inherited = {}
    if isinstance(body, list) and all(dig(item, "kind") for item in body):
        field, items = "", body
    elif _is_list(document):
        field, items = "items", body["items"] or []
        if document.kind != "List":  # The API server leaves these off a typed list's items.
            inherited = {"apiVersion": document.api_version, "kind": document.kind.removesuffix("List")}
    else:
        yield document
        return
    lines: dict[str, dict[str, int]] = {}
    for path, line in document.lines.items():
        item_path, _, inner = path.partition("].")
        if inner:
            lines.setdefault(item_path + "]", {})[inner] = line
    for index, item in enumerate(items):
        path = f"{field}[{index}]"
        whole = inherited | item if inherited and isinstance(item, dict) else item
        line = document.lines.get(path, document.line)
        yield from unwrap_list(Document(whole, document.file, line, lines.get(path, {})))


def _as_stream(text: str) -> str:
    """kubectl cuts a file into documents by whole lines, and each may start with a byte-order mark."""
    if "\ufeff" in text:
        text = _LATER_BYTE_ORDER_MARK.sub("", text)
    return text.replace("\n---#", "\n--- #").removesuffix("\n") + "\n"


def _each_on_its_own(
    text: str, first_fault: InputError, parse: Callable[..., list[Document]], on_fault: Warn
) -> Iterator[Document]:
    line, reported = 1, False
    for part in _BEFORE_SEPARATOR.split(text):
        try:
            yield from parse(part, first_line=line)
        except InputError as error:
            on_fault(error)
            reported = True
        line += part.count("\n")
    if not reported:
        on_fault(first_fault)


def _is_list(document: Document) -> bool:
    """Whatever an object's kind, kubectl sends the objects under its `items` in its place."""
    if not document.kind or "items" not in document.body:
        return False
    items = document.body["items"]
    if document.kind.endswith("List"):
        return isinstance(items, list | None)
    return isinstance(items, list) and bool(items) and all(isinstance(item, dict) for item in items)


def _walk(folder: Path, seen: set[str], dot_files: bool) -> Iterator[Path]:
    real = os.path.realpath(folder)
    if real in seen:
        return
    seen.add(real)
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"cannot be listed: {error.strerror}", Origin(str(folder))) from None
    for entry in entries:
        if entry.name.startswith(("._", ".#") if dot_files and not entry.is_dir() else "."):
            continue
        if entry.is_dir():
            yield from _walk(entry, seen, dot_files)
        elif entry.suffix.lower() in _SUFFIXES:
            yield entry
