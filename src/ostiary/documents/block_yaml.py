"""Reads the block style in which programs write manifests, several times faster than libyaml's events allow.

It knows only nesting by indentation, and scalars on one line. Any other value goes to the plain reader,
and so does the whole of a document about which there is a doubt. It never reports a fault itself.
"""

import re
from collections.abc import Callable
from functools import cached_property
from typing import TypeAlias

from ostiary.documents.depth import MAX_DEPTH, is_too_deep
from ostiary.documents.yaml_reader import parse_documents
from ostiary.documents.yaml_scalars import plain_value
from ostiary.model.errors import InputError
from ostiary.model.values import Json, JsonObject

_LINE = re.compile(r"""( *)(- +)?(?:([\w./][^ ]{0,400}|"[^"\\]{0,400}"|'[^']{0,400}'):(?: +|$))?(.*)""")
_QUOTED = re.compile(r"""("[^"\\]*"|'[^']*')(?: +#.*| *)""")
_PLAIN_START = re.compile(r"""[^-?:,\[\]{}#&*!|>'"%@`]|-[^ ]""")
_KEPT_LINES, _KEPT_LENGTH = 4096, 200

# What a line holds after its dash and its key.
_SCALAR, _NOTHING, _EMPTY, _OTHER = range(4)
_EMPTY_MAKERS: dict[str, Callable[[], Json]] = {"{}": dict, "[]": list}

# The indentation, the column after any dash, the key, which of the four follows it, and its value.
_Row: TypeAlias = tuple[int, int, str | None, int, Json]
_END: _Row = (-1, -1, None, _NOTHING, None)


class NeedsPlainReader(Exception):
    """The text may be right or wrong; only the plain reader can tell."""


class BlockReader(dict[str, _Row | None]):
    """Remembers what short lines mean, since manifests share most of theirs."""

    def __missing__(self, line: str) -> _Row | None:
        row = _row_of(line)
        if len(line) <= _KEPT_LENGTH:
            if len(self) >= _KEPT_LINES:
                self.clear()
            self[line] = row
        return row

    def read(self, text: str, depth: int = 0) -> tuple[JsonObject, int]:
        """Return the mapping that is the whole text, and the number of lines before it."""
        lines = text.replace("\r\n", "\n").split("\n")
        if lines.pop():
            raise NeedsPlainReader
        every_row = list(map(self.__getitem__, lines))
        walk = _Walk(lines, every_row)
        indent, column = walk.rows[0][:2]
        if indent != column:
            raise NeedsPlainReader
        body, end = walk.mapping(0, column, depth)
        if walk.rows[end] is not _END:
            raise NeedsPlainReader
        return body, every_row.index(walk.rows[0])


class _Walk:
    """Each method reads from one row, and returns a value and the row after it.

    A row that fits nowhere ends every collection, and so is found to be left over.
    """

    def __init__(self, lines: list[str], every_row: list[_Row | None]) -> None:
        self._lines = lines
        self._every_row = every_row
        self.rows = [*filter(None, every_row), _END]

    def mapping(self, at: int, column: int, depth: int) -> tuple[JsonObject, int]:
        if depth >= MAX_DEPTH - 2:
            raise NeedsPlainReader
        rows = self.rows
        fields: JsonObject = {}
        row = rows[at]
        while True:
            _, _, key, form, value = row
            if key is None or key in fields:
                raise NeedsPlainReader
            at += 1
            row = rows[at]
            if form == _NOTHING:
                if row[1] > row[0] >= column:
                    value, at = self._sequence(at, row[0], depth + 1)
                elif row[0] > column:
                    value, at = self.mapping(at, row[0], depth + 1)
                row = rows[at]
            elif form == _OTHER or row[0] > column:
                entry, at = self._by_plain_reader(at - 1, column, depth)
                value, row = entry[key], rows[at]
            elif form == _EMPTY:
                value = value()
            fields[key] = value
            if row[0] != column or row[1] != column:
                return fields, at

    def _sequence(self, at: int, indent: int, depth: int) -> tuple[list[Json], int]:
        rows = self.rows
        items: list[Json] = []
        while (row := rows[at])[1] > row[0] == indent:
            _, column, key, form, value = row
            if key is not None:
                value, at = self.mapping(at, column, depth + 1)
            elif form == _SCALAR and rows[at + 1][0] <= indent:
                at += 1
            else:
                (value,), at = self._by_plain_reader(at, indent, depth)
            items.append(value)
        return items, at

    def _by_plain_reader(self, at: int, column: int, depth: int) -> tuple[Json, int]:
        """Read the entry or item that starts at a column, with all that is indented under it."""
        end = at + 1
        while self.rows[end][0] > column:
            end += 1
        lines = self._lines[self._line_numbers[at] : self._line_numbers[end]]
        text = " " * column + "\n".join(lines)[column:] + "\n"
        if "&" in text and "*" in text:  # The limit on aliases is for a whole document.
            raise NeedsPlainReader
        try:
            (document,) = parse_documents(text, locate=False)
        except InputError:
            raise NeedsPlainReader from None
        if len(document.body) != 1 or is_too_deep(document.body, depth):
            raise NeedsPlainReader
        return document.body, end

    @cached_property
    def _line_numbers(self) -> list[int]:
        return [number for number, row in enumerate([*self._every_row, _END]) if row]


def _row_of(line: str) -> _Row | None:
    """None for a blank line or a comment."""
    found = _LINE.match(line)
    if not (found and line.isprintable()):  # Tabs, and the other characters that end a line.
        raise NeedsPlainReader
    spaces, dash, written_key, rest = found.groups("")
    if rest.startswith("#"):
        rest = ""
    if not (dash or written_key or rest):
        return None
    indent, column = len(spaces), len(spaces) + len(dash)
    key = _value_of(written_key)[1] if written_key else None
    if written_key and not isinstance(key, str):
        return indent, column, None, _OTHER, None
    return indent, column, key, *_value_of(rest)


def _value_of(text: str) -> tuple[int, Json]:
    if not text:
        return _NOTHING, None
    if quoted := _QUOTED.fullmatch(text):
        return _SCALAR, quoted[1][1:-1]
    text = text.partition(" #")[0].rstrip(" ")
    if text in _EMPTY_MAKERS:
        return _EMPTY, _EMPTY_MAKERS[text]
    if not _PLAIN_START.match(text) or ": " in text or text.endswith(":"):
        return _OTHER, None
    try:
        return _SCALAR, plain_value(text)
    except ValueError:
        return _OTHER, None
