"""Finds and reads the YAML and JSON files under the paths that a user names."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from ostiary.documents.document import Document
from ostiary.documents.text_blocks import read_blocks
from ostiary.documents.yaml_reader import Warn, parse_documents
from ostiary.model.errors import InputError, MissingInput, Origin
from ostiary.model.values import JsonObject, dig

MAX_FILE_BYTES = 64 * 1024 * 1024
_SUFFIXES = (".yaml", ".yml", ".json")
_BEFORE_SEPARATOR = re.compile(r"^(?=---\s)", re.MULTILINE)
_LATER_BYTE_ORDER_MARK = re.compile(r"^\ufeff+", re.MULTILINE)


def find_files(paths: Iterable[str | Path], *, dot_files: bool = False) -> list[Path]:
    """List each named file, and each folder's YAML and JSON files in order, once each.

    Names that start with a dot are left out, which also hides a mounted ConfigMap's `..data`.
    `dot_files` takes such files in, as kubectl does, but for the litter of macOS and Emacs.
    """
    return list(iterate_files(paths, dot_files=dot_files))


def iterate_files(paths: Iterable[str | Path], *, dot_files: bool = False) -> Iterator[Path]:
    """As `find_files`, one at a time."""
    return map(Path, iterate_names(paths, dot_files=dot_files))


def iterate_names(paths: Iterable[str | Path], *, dot_files: bool = False) -> Iterator[str]:
    """As text, for a gateway that polls thousands of files: making a Path takes longer than a `stat`."""
    seen: set[str] = set()  # the real paths of files and folders
    for path in (str(Path(each)) for each in paths):
        yield from _walk(path, os.path.realpath(path), os.path.isdir(path), seen, dot_files)


def read_text(path: str | Path) -> str:
    """Read a file, or standard input for `-`, in UTF-8, UTF-16 or UTF-32."""
    return "".join(read_blocks(path, MAX_FILE_BYTES))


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
        try:
            text = mend_seams(read_text(file)).removesuffix("\n") + "\n"
        except InputError as error:
            if on_fault is None:
                raise
            on_fault(error)
        else:
            documents += documents_in(text, Origin(str(file), 1), on_duplicate, on_fault, locate=locate)
    return [item for document in documents for item in unwrap_list(document)]


def documents_in(
    text: str, start: Origin, on_duplicate: Warn | None, on_fault: Warn | None, *, locate: bool = True
) -> list[Document]:
    """Parse text that starts at a line of a file."""
    parse = partial(parse_documents, file=start.file, locate=locate, on_duplicate=on_duplicate)
    try:
        return parse(text, first_line=start.line)
    except InputError as error:
        if on_fault is None:
            raise
        return list(_each_on_its_own(text, start.line, error, parse, on_fault))


def unwrap_list(document: Document) -> Iterator[Document]:
    """Yield the objects of a list or a bare array; any other document as it is."""
    body = document.body
    inherited: JsonObject = {}
    if isinstance(body, list) and all(dig(item, "kind") for item in body):
        field, items = "", body
    elif _is_list(document):
        field, items = "items", body["items"] or []
        inherited = item_type(document)
    else:
        yield document
        return
    lines: dict[str, dict[str, int]] = {}
    for path, line in document.field_lines.items():
        item_path, _, inner = path.partition("].")
        if inner:
            lines.setdefault(item_path + "]", {})[inner] = line
    for index, item in enumerate(items):
        path = f"{field}[{index}]"
        whole = inherited | item if inherited and isinstance(item, dict) else item
        line = document.field_lines.get(path, document.line)
        yield from unwrap_list(Document(whole, document.file, line, lines.get(path, {})))


def item_type(listing: Document) -> JsonObject:
    """What the API server leaves off the items of a typed list, such as a PodList."""
    if listing.kind == "List":
        return {}
    return {"apiVersion": listing.api_version, "kind": listing.kind.removesuffix("List")}


def mend_seams(text: str) -> str:
    """kubectl cuts a file into documents by whole lines, and each may start with a byte-order mark."""
    if "\ufeff" in text:
        text = _LATER_BYTE_ORDER_MARK.sub("", text)
    return text.replace("\n---#", "\n--- #")


def _each_on_its_own(
    text: str, line: int, first_fault: InputError, parse: Callable[..., list[Document]], on_fault: Warn
) -> Iterator[Document]:
    reported = False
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


def _walk(path: str, real: str, is_folder: bool, seen: set[str], dot_files: bool) -> Iterator[str]:
    if real in seen:
        return
    seen.add(real)
    if not is_folder:
        yield path
        return
    try:
        entries = sorted(
            (each.name, each.is_symlink(), each.is_dir(follow_symlinks=False)) for each in os.scandir(path)
        )
    except OSError as error:
        raise MissingInput(f"cannot be listed: {error.strerror}", Origin(path)) from None
    here, really_here = os.path.join(path, "").removeprefix("./"), os.path.join(real, "")
    for name, is_link, is_folder in entries:
        is_folder = is_folder or (is_link and os.path.isdir(here + name))
        is_hidden = name.startswith(".") and (not dot_files or name.startswith(("._", ".#")) or is_folder)
        if not is_hidden and (is_folder or name.lower().endswith(_SUFFIXES)):
            target = os.path.realpath(here + name) if is_link else really_here + name
            yield from _walk(here + name, target, is_folder, seen, dot_files)
