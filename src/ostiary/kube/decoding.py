"""Decodes the API server's JSON, which may be nested ten times deeper than orjson reads."""

import re

import orjson

from ostiary.model.values import Json

# All that orjson reads. It writes fewer, so an object that was cut can never be written back.
_KEPT_LEVELS = 1024
_BRACKET_OR_STRING = re.compile(rb'[\[\]{}]|"(?:[^"\\]++|\\.)*+"?')


def decode(content: bytes | bytearray) -> Json:
    """Raises ValueError. One object's depth must not hide its whole kind, so there null stands for the rest."""
    try:
        return orjson.loads(content)
    except ValueError:
        return orjson.loads(_cut(content))


def _cut(content: bytes | bytearray) -> bytes:
    parts, start, depth = [], 0, 0
    for token in _BRACKET_OR_STRING.finditer(content):
        if token[0] in (b"[", b"{"):
            depth += 1
            if depth == _KEPT_LEVELS + 1:
                parts.append(content[start : token.start()])
        elif token[0] in (b"]", b"}"):
            depth -= 1
            if depth == _KEPT_LEVELS:
                start = token.end()
    return b"null".join([*parts, content[start:]])
