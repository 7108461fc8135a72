"""Takes a `List` apart as text, in YAML or JSON, so that one item at a time is in memory.

Each function hands the items to `take` and returns the list's other fields, or raises NeedsPlainReader.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import NoReturn, TypeAlias

from ostiary.documents.block_yaml import BlockReader, NeedsPlainReader
from ostiary.documents.depth import MAX_DEPTH, is_too_deep
from ostiary.documents.files import MAX_FILE_BYTES
from ostiary.documents.text_blocks import BLOCK_SIZE, cut
from ostiary.documents.yaml_scalars import plain_value
from ostiary.model.values import Json, JsonObject

ITEM_DEPTH = 2

# Gets the number of lines before an item, its text, and its value unless that needs the plain reader.
TakeItem: TypeAlias = Callable[[int, str, JsonObject | None], None]

_YAML_ITEMS = re.compile(r"^items: *\r?\n(?: *(?:#[ -~]*)?\r?\n)*( *)- ", re.MULTILINE)
_SURROGATE = re.compile(r"\\u[dD]")
_JSON_TOKEN = re.compile(r"[^ \t\r\n]")
_LONGEST_NUMBER = 400


def split_yaml_list(blocks: Iterable[str], reader: BlockReader, take: TakeItem) -> JsonObject:
    """An item's text starts with its dash."""
    rest = iter(blocks)
    head = "".join(islice(rest, 2))
    if not (found := _YAML_ITEMS.search(head)):
        raise NeedsPlainReader
    indent, others = found[1], head[: found.start(1)]
    item_start = re.compile(rf"""{indent}- +[\w"'{{]""")
    line, has_ended = others.count("\n"), False
    for piece in cut(chain([head[found.start(1) :]], rest), re.compile(rf"\n(?=[^\s#]|{indent}- )")):
        text = _joined(piece)
        if not has_ended and item_start.match(text):
            take(line, text, _yaml_item(text, reader))
            line += text.count("\n")
        elif len(others := others + text) > 2 * BLOCK_SIZE:
            raise NeedsPlainReader
        else:
            has_ended = True
    fields, _ = reader.read(others)
    if fields.pop("items", ()) is not None:
        raise NeedsPlainReader
    return fields


def split_json_list(blocks: Iterable[str], take: TakeItem) -> JsonObject | None:
    """None stands for a bare array."""
    scanner = _JsonScanner(blocks)
    if scanner.peek() == "[":
        scanner.take_items(take)
        scanner.expect("")
        return None
    fields: JsonObject = {}
    for _ in scanner.members("{", "}"):
        key = scanner.plain_value()
        if not isinstance(key, str) or key in fields:
            raise NeedsPlainReader
        scanner.expect(":")
        fields[key] = None
        if key == "items":
            scanner.take_items(take)
        else:
            fields[key] = scanner.plain_value()
    scanner.expect("")
    if fields.pop("items", ()) is not None:
        raise NeedsPlainReader
    return fields


def split_json_values(blocks: Iterable[str], take: TakeItem) -> None:
    """Objects one after another, as `jq` writes them."""
    scanner = _JsonScanner(blocks)
    while scanner.peek():
        scanner.take_object(take)


def _yaml_item(text: str, reader: BlockReader) -> JsonObject | None:
    try:
        return reader.read(text.replace("-", " ", 1), ITEM_DEPTH)[0]
    except NeedsPlainReader:
        return None


def _joined(blocks: Iterator[str]) -> str:
    kept, size = [], 0
    for block in blocks:
        kept.append(block)
        if (size := size + len(block)) > MAX_FILE_BYTES:
            raise NeedsPlainReader
    return "".join(kept)


class _JsonScanner:
    """Decodes one value at a time from a window that slides over the text."""

    def __init__(self, blocks: Iterable[str]) -> None:
        self._blocks = iter(blocks)
        self._window, self._at = "", 0
        self._line = 0  # of `_at`

    def peek(self) -> str:
        """The next character that is not a space, or nothing at the end."""
        while not (found := _JSON_TOKEN.search(self._window, self._at)):
            self._advance(len(self._window))
            if not self._widen():
                return ""
        self._advance(found.start())
        return found[0]

    def expect(self, token: str) -> None:
        if self.peek() != token:
            raise NeedsPlainReader
        self._at += len(token)

    def members(self, opening: str, closing: str) -> Iterator[None]:
        """Stop before each member of an array or an object that is not empty."""
        self.expect(opening)
        yield
        while self.peek() == ",":
            self.expect(",")
            yield
        self.expect(closing)

    def take_items(self, take: TakeItem) -> None:
        for _ in self.members("[", "]"):
            self.take_object(take)

    def take_object(self, take: TakeItem) -> None:
        if self.peek() != "{":
            raise NeedsPlainReader
        line = self._line
        try:
            text, body = self._decode(_STRICT)
        except NeedsPlainReader:
            text, body = self._decode(_LENIENT)[0], None
        take(line, text, body if body is not None and _is_ordinary(text, body) else None)

    def plain_value(self) -> Json:
        self.peek()
        text, value = self._decode(_STRICT)
        if not _is_ordinary(text, value):
            raise NeedsPlainReader
        return value

    def _decode(self, decoder: json.JSONDecoder) -> tuple[str, Json]:
        if len(self._window) - self._at < _LONGEST_NUMBER:  # Half of a number is a number too.
            self._widen()
        while True:
            try:
                value, end = decoder.raw_decode(self._window, self._at)
            except (ValueError, RecursionError):
                if len(self._window) > MAX_FILE_BYTES or not self._widen():
                    raise NeedsPlainReader from None
            else:
                text = self._window[self._at : end]
                self._advance(end)
                return text, value

    def _advance(self, to: int) -> None:
        self._line += self._window.count("\n", self._at, to)
        self._at = to

    def _widen(self) -> bool:
        """Double what lies ahead, so that a large value is not decoded many times."""
        ahead = self._window[self._at :]
        more = "".join(islice(self._blocks, 1 + len(ahead) // BLOCK_SIZE))
        self._window, self._at = ahead + more, 0
        return bool(more)


def _is_ordinary(text: str, value: Json) -> bool:
    may_be_deep = text.count("{") + text.count("[") > MAX_DEPTH - ITEM_DEPTH
    return not (_SURROGATE.search(text) or (may_be_deep and is_too_deep(value, ITEM_DEPTH)))


def _object_of(pairs: list[tuple[str, Json]]) -> JsonObject:
    fields = dict(pairs)
    if len(fields) != len(pairs):
        raise NeedsPlainReader
    return fields


def _number_of(digits: str) -> Json:
    number = plain_value(digits)
    if isinstance(number, str):
        raise NeedsPlainReader
    return number


def _refuse(_: str) -> NoReturn:
    raise NeedsPlainReader


_STRICT = json.JSONDecoder(
    object_pairs_hook=_object_of, parse_int=_number_of, parse_float=_number_of, parse_constant=_refuse
)
_LENIENT = json.JSONDecoder(parse_float=_number_of, parse_constant=_refuse)
