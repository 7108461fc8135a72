"""Reads files of any size one document at a time, to the same documents and faults as `read_documents`."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import TypeAlias

from msgspec.structs import replace

from ostiary.documents.block_yaml import BlockReader, NeedsPlainReader
from ostiary.documents.depth import is_too_deep
from ostiary.documents.document import Document
from ostiary.documents.files import MAX_FILE_BYTES, documents_in, item_type, mend_seams, unwrap_list
from ostiary.documents.list_items import (
    ITEM_DEPTH,
    TakeItem,
    split_json_list,
    split_json_values,
    split_yaml_list,
)
from ostiary.documents.spool import Spool, SpooledList
from ostiary.documents.text_blocks import BLOCK_SIZE, cut, read_blocks
from ostiary.documents.yaml_reader import Warn, parse_documents
from ostiary.model.errors import InputError, Origin
from ostiary.model.values import Json, JsonObject

MAX_STREAMED_BYTES = 1024 * 1024 * 1024

_SEPARATOR = re.compile(r"\n(?=---\s)")
_SEPARATOR_LINE = re.compile(r"--- *(?: #[ -~]*)?\r?\n")
_JSON_START = re.compile(r"[ \t\r\n]*[{\[]")
_HELM_SOURCE = re.compile(r"(?:---.*\n)?# Source: ([^\x00-\x1f]+)\r?\n")
_MIXED_SEAMS = "the JSON objects before this line have no --- between them; add it there, or remove it here"

_Split: TypeAlias = Callable[[Iterable[str], TakeItem], JsonObject | None]


class UnlocatedDocument(Document, frozen=True):
    """Finds its fields' lines only when one is asked for."""

    text: str = ""
    first_line: int = 1  # of the text

    @cached_property
    def field_lines(self) -> dict[str, int]:
        return parse_documents(self.text, on_duplicate=lambda _: None, first_line=self.first_line)[0].lines


def stream_documents(
    files: Iterable[Path], on_duplicate: Warn, on_fault: Warn, reader: BlockReader | None = None
) -> Iterator[Document]:
    """Yield every document, with each `List` replaced by its items.

    Nothing comes of a file that cannot be decoded to its end, or of a `List` with a fault in any item.
    """
    reader = BlockReader() if reader is None else reader
    for file in files:
        try:
            parts = _parts_of(file)
        except InputError as error:
            on_fault(error)
            continue
        after_json_values = False
        for line, blocks in parts:
            start = Origin(str(file), line)
            if after_json_values:
                on_fault(InputError(_MIXED_SEAMS, start))
            part = _FilePart(blocks, start, reader, on_duplicate)
            source = _HELM_SOURCE.match(next(iter(blocks)))
            for document in part.documents(on_fault):
                for item in unwrap_list(document):
                    yield replace(item, template=source[1].rstrip()) if source else item
            after_json_values = part.has_several_values


def _parts_of(file: Path) -> Iterator[tuple[int, Iterable[str]]]:
    """Read a whole file, and give the first line and the blocks of each part between its separators."""
    spool, line = Spool(), 1
    short = SpooledList[tuple[int, str]](spool)
    long: dict[int, SpooledList[str]] = {}  # by first line; `short` keeps their places
    start, text, has_directive = line, "", False
    for piece in cut(_mended(read_blocks(file, MAX_STREAMED_BYTES)), _SEPARATOR):
        if not has_directive and line > start:  # A directive belongs to the document after it.
            short.append((start, text))
            start, text = line, ""
        has_directive = False
        for block in piece:
            line += block.count("\n")
            has_directive = has_directive or block.startswith("%") or "\n%" in block
            text += block
            if start in long or len(text) > BLOCK_SIZE:
                if start not in long:
                    long[start] = SpooledList(spool)
                long[start].append(text)
                text = ""
    short.append((start, text))
    return ((start, long.get(start) or [text]) for start, text in short)


def _mended(blocks: Iterable[str]) -> Iterator[str]:
    before = ""
    for block in blocks:
        if mended := mend_seams(before + block)[len(before) :]:
            yield mended
            before = mended[-1]
    if before != "\n":
        yield "\n"


class _FilePart:
    """The text between two separators. The first of its readers that is sure of it counts."""

    def __init__(self, blocks: Iterable[str], start: Origin, reader: BlockReader, on_duplicate: Warn) -> None:
        self._blocks = blocks
        self._file, self._line = start.file, start.line
        self._reader = reader
        self._on_duplicate = on_duplicate
        self._fault_of_item: InputError | None = None
        self.has_several_values = False  # kubectl then takes the whole file for JSON

    def documents(self, on_fault: Warn) -> Iterable[Document]:
        with suppress(NeedsPlainReader):
            return self._quickly()
        if sum(map(len, self._blocks)) <= MAX_FILE_BYTES:
            start = Origin(self._file, self._line)
            return documents_in("".join(self._blocks), start, self._on_duplicate, on_fault)
        problem = f"this document is larger than {MAX_FILE_BYTES >> 20} MiB, and is no plain List; split it"
        on_fault(self._fault_of_item or InputError(problem, Origin(self._file, self._line)))
        return ()

    def _quickly(self) -> Iterable[Document]:
        head = next(iter(self._blocks))
        is_short = isinstance(self._blocks, list)
        separator = _SEPARATOR_LINE.match(head)
        text, line = (head[separator.end() :], self._line + 1) if separator else (head, self._line)
        if not _JSON_START.match(text):
            if is_short and not text.startswith("items:") and "\nitems:" not in text:
                body, skipped = self._reader.read(text)
                return [UnlocatedDocument(body, self._file, line + skipped, text=text, first_line=line)]
            return self._items(lambda blocks, take: split_yaml_list(blocks, self._reader, take), text, line)
        if separator and not (is_short and text.replace("\n", "").isprintable()):
            raise NeedsPlainReader
        if not separator and (not is_short or '"items"' in text or text.lstrip().startswith("[")):
            with suppress(NeedsPlainReader):
                return self._items(split_json_list, text, line)
        # After a separator it is YAML, which has one value, and no surrogates.
        return self._values(text, line, is_yaml=bool(separator))

    def _items(self, split: _Split, head: str, line: int) -> Iterator[Document]:
        items = _HeldItems(Origin(self._file, line))
        try:
            fields = split(self._with_head(head), items.take)
        finally:
            self._fault_of_item = self._fault_of_item or items.fault
        owner = Document(fields)
        if not (items.all_have_kinds if fields is None else owner.kind):
            raise NeedsPlainReader
        return items.documents(item_type(owner) if fields else {}, self._on_duplicate)

    def _values(self, head: str, line: int, is_yaml: bool) -> Iterator[Document]:
        values = _HeldItems(Origin(self._file, line))
        split_json_values(self._with_head(head), values.take)
        if is_yaml and (values.count > 1 or values.had_plain_reader):
            raise NeedsPlainReader
        self.has_several_values = values.count > 1
        return values.documents({}, self._on_duplicate)

    def _with_head(self, head: str) -> Iterator[str]:
        rest = iter(self._blocks)
        next(rest)
        return chain([head], rest)


class _HeldItems:
    """Holds a part's objects back until its end has shown that all of it is right."""

    def __init__(self, start: Origin) -> None:
        self._file, self._line = start.file, start.line
        self._items = SpooledList[tuple[int, str, JsonObject]]()
        self._duplicates: list[InputError] = []
        self.all_have_kinds = True
        self.had_plain_reader = False
        self.fault: InputError | None = None

    @property
    def count(self) -> int:
        return len(self._items)

    def take(self, lines_before: int, text: str, body: JsonObject | None) -> None:
        line = self._line + lines_before
        is_json = text.startswith("{")
        if body is None:
            body = self._read_plainly(text, line, is_json)
        self.all_have_kinds = self.all_have_kinds and bool(body.get("kind"))
        self._items.append((line, text if is_json else text.replace("-", " ", 1), body))

    def documents(self, inherited: JsonObject, on_duplicate: Warn) -> Iterator[Document]:
        for duplicate in self._duplicates:
            on_duplicate(duplicate)
        for line, text, body in self._items:
            yield UnlocatedDocument(inherited | body, self._file, line, text=text, first_line=line)

    def _read_plainly(self, text: str, line: int, is_json: bool) -> JsonObject:
        self.had_plain_reader = True
        duplicates: list[InputError] = []
        parse = partial(parse_documents, locate=False, on_duplicate=duplicates.append, first_line=line)
        try:
            bodies: list[Json] = [document.body for document in parse(text, self._file)]
        except InputError as error:  # It may be none in the whole: an alias can be for another item's anchor.
            self.fault = error
            raise NeedsPlainReader from None
        self._duplicates += duplicates
        match [bodies] if is_json else bodies:
            case [[dict() as body]] if not is_too_deep(body, ITEM_DEPTH):
                return body
        raise NeedsPlainReader
