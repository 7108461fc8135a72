"""Reads a mutator's location, such as `spec.containers[name: *].image`."""

import re

from ostiary.documents.fields import Field
from ostiary.ir.edits.assignments import KeyedItems, Location

_WORD = r"""(?:[A-Za-z_-][\w-]*|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_SEGMENT = re.compile(
    rf"\s*({_WORD})\s*(?:\[\s*({_WORD})\s*:\s*(\*|[0-9]+|{_WORD})\s*\]\s*)?(?:\.(?=.)|$)", re.ASCII
)


def read_location(field: Field) -> Location:
    text = field.required().text()
    steps: list[str | KeyedItems] = []
    position = 0
    while position < len(text):
        found = _SEGMENT.match(text, position)
        if found is None:
            raise field.error(
                f'cannot be read from "{text[position:]}"; write it like spec.containers[name: *].image, '
                "and quote a name that starts with a digit or holds a dot or a slash"
            )
        name, key, value = found.groups()
        steps.append(_unquoted(name))
        if key:
            steps.append(
                KeyedItems(
                    _unquoted(key),
                    None if value == "*" else int(value) if value.isdecimal() else _unquoted(value),
                )
            )
        position = found.end()
    return tuple(steps)


def _unquoted(word: str) -> str:
    return re.sub(r"\\(.)", r"\1", word[1:-1]) if word[0] in "\"'" else word
