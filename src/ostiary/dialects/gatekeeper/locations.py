"""A mutator's location, such as `spec.containers[name: *].image`, and editing an object there."""

import re
from collections.abc import Callable, Mapping
from typing import Final, NamedTuple, TypeAlias

from ostiary.documents.fields import Field
from ostiary.model.errors import EvalError
from ostiary.model.values import Json, describe_type, equal

ABSENT: Final[Json] = object()

_WORD = r"""(?:[A-Za-z_-][\w-]*|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_SEGMENT = re.compile(
    rf"\s*({_WORD})\s*(?:\[\s*({_WORD})\s*:\s*(\*|[0-9]+|{_WORD})\s*\]\s*)?(?:\.(?=.)|$)", re.ASCII
)


class Item(NamedTuple):
    """The items of a list whose key has a value; with None, all of them."""

    key: str
    value: str | int | None


Location: TypeAlias = tuple[str | Item, ...]


def read_location(field: Field) -> Location:
    text = field.required().text()
    steps: list[str | Item] = []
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
                Item(
                    _unquoted(key),
                    None if value == "*" else int(value) if value.isdecimal() else _unquoted(value),
                )
            )
        position = found.end()
    return tuple(steps)


class Editor(NamedTuple):
    """`change` takes the value at the location, or ABSENT, and gives the new one, or ABSENT for no change."""

    location: Location
    must_exist: Mapping[int, bool]  # by depth
    change: Callable[[Json], Json]

    def edit(self, value: Json, depth: int = 0) -> Json:
        """Return the edited value, or ABSENT when nothing changed; so no empty parent is left behind."""
        if self.must_exist.get(depth - 1) is (value is ABSENT):
            return ABSENT
        if depth == len(self.location):
            return self.change(value)
        step = self.location[depth]
        kind: Json = list if isinstance(step, Item) else dict
        if value is ABSENT or value is None:
            before = self.location[depth - 1]
            value = {before.key: before.value} if isinstance(before, Item) else kind()
        if not isinstance(value, kind):
            raise EvalError(
                f"the location leads through {describe_type(value)} where it needs {describe_type(kind())}"
            )
        if isinstance(step, Item):
            return self._edit_items(value, step, depth)
        edited = self.edit(value.get(step, ABSENT), depth + 1)
        return ABSENT if edited is ABSENT else value | {step: edited}

    def _edit_items(self, items: list[Json], step: Item, depth: int) -> Json:
        chosen = [
            index
            for index, item in enumerate(items)
            if step.value is None or (isinstance(item, dict) and equal(item.get(step.key), step.value))
        ]
        if not chosen and step.value is not None:
            created = self.edit(ABSENT, depth + 1)
            return ABSENT if created is ABSENT else [*items, created]
        edits = {
            index: edited for index in chosen if (edited := self.edit(items[index], depth + 1)) is not ABSENT
        }
        return [edits.get(index, item) for index, item in enumerate(items)] if edits else ABSENT


def _unquoted(word: str) -> str:
    return re.sub(r"\\(.)", r"\1", word[1:-1]) if word[0] in "\"'" else word
