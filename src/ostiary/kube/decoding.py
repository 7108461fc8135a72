"""Decodes and encodes the API server's JSON, which may be nested ten times deeper than orjson reads."""

import re

import orjson

from ostiary.model.errors import OstiaryError
from ostiary.model.nesting import dump_json
from ostiary.model.values import Json

_KEPT_LEVELS = 1024  # all that orjson reads
# Fewer than are kept of an item in a list, so an object that was cut can never be written back.
_WRITTEN_LEVELS = 1020
_BRACKET_OR_STRING = re.compile(rb'[\[\]{}]|"(?:[^"\\]++|\\.)*+"?')


def decode(content: bytes | bytearray) -> Json:
    """Raises ValueError. One object's depth must not hide its whole kind, so there null stands for the rest."""
    try:
        return orjson.loads(content)
    except ValueError:
        return orjson.loads(_cut(content, _KEPT_LEVELS))


def encode(body: Json) -> bytes:
    try:
        return orjson.dumps(body)
    except orjson.JSONEncodeError:
        content = dump_json(body)
    if _cut(content, _WRITTEN_LEVELS) != content:
        raise OstiaryError(f"an object that is nested over {_WRITTEN_LEVELS:,} levels deep cannot be written")
    return content


def _cut(content: bytes | bytearray, levels: int) -> bytes:
    parts, start, depth = [], 0, 0
    for token in _BRACKET_OR_STRING.finditer(content):
        if token[0] in (b"[", b"{"):
            depth += 1
            if depth == levels + 1:
                parts.append(content[start : token.start()])
        elif token[0] in (b"]", b"}"):
            depth -= 1
            if depth == levels:
                start = token.end()
    return b"null".join([*parts, content[start:]])
