"""Compiles the edit that changes the value at one location."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Final, NamedTuple

from ostiary.backends.python.compiled import CompiledEdit
from ostiary.ir.edits.assignments import (
    ImageParts,
    KeyedItems,
    Location,
    ProviderValue,
    RequestField,
    SetAt,
    SetMembers,
)
from ostiary.ir.expressions import Constant
from ostiary.lang.scope import Context, Scope
from ostiary.model.errors import EvalError
from ostiary.model.request import Request
from ostiary.model.values import Json, describe_type, dig, equal

_ABSENT: Final[Json] = object()


def compile_assignment(edit: SetAt) -> CompiledEdit:
    def apply(scope: Scope, subject: Json) -> Json:
        if isinstance(edit.value, ProviderValue):
            change = _from_provider(edit, edit.value, scope.context, subject)
        else:
            change = partial(_new_value, edit.value, scope.context.request)
        edited = _Editor(edit.location, edit.must_exist, change).edit(subject)
        return subject if edited is _ABSENT else edited

    return apply


def _from_provider(
    edit: SetAt, source: ProviderValue, context: Context, subject: Json
) -> Callable[[Json], Json]:
    """A first pass changes nothing, and finds the keys."""
    from ostiary.backends.python.edits.provided import provided_values

    keys: list[str] = []

    def key_for(current: Json) -> str:
        if current is not _ABSENT and not isinstance(current, str):
            raise EvalError(f"the location holds {describe_type(current)}, and a provider assigns only text")
        if source.of_user:
            return str(dig(context.request.raw, "userInfo", "username") or "")
        return "" if current is _ABSENT else current

    def note(current: Json) -> Json:
        keys.append(key_for(current))
        return _ABSENT

    _Editor(edit.location, edit.must_exist, note).edit(subject)
    values = provided_values(source, keys, context)
    return lambda current: values.get(key_for(current), _ABSENT)


def _new_value(
    new: Constant | RequestField | SetMembers | ImageParts, request: Request, current: Json
) -> Json:
    match new:
        case Constant():
            return new.value
        case RequestField("name"):
            return request.name
        case RequestField():
            return request.namespace if request.route.namespaced else ""
        case SetMembers():
            return _with_members(new, current)
        case ImageParts():
            return _with_image_parts(new, current)


def _with_members(members: SetMembers, current: Json) -> Json:
    items = [] if current is _ABSENT or current is None else current
    if not isinstance(items, list):
        raise EvalError(f"the location holds {describe_type(items)}, not a list")
    if members.removes:
        kept = [item for item in items if not any(equal(item, value) for value in members.values)]
        return kept if items else _ABSENT
    for value in members.values:
        items = items if any(equal(item, value) for item in items) else [*items, value]
    return items


def _with_image_parts(new: ImageParts, current: Json) -> str:
    if current is not _ABSENT and not isinstance(current, str):
        raise EvalError(f"the location holds {describe_type(current)}, not an image")
    old = ImageParts.of("" if current is _ABSENT else current)
    return f"{new.domain or old.domain}/".lstrip("/") + (new.path or old.path) + (new.tag or old.tag)


class _Editor(NamedTuple):
    """`change` takes the value at the location and gives the new one; _ABSENT is no value, or no change."""

    location: Location
    must_exist: Mapping[int, bool]  # by depth
    change: Callable[[Json], Json]

    def edit(self, value: Json, depth: int = 0) -> Json:
        """Return the edited value, or _ABSENT when nothing changed; so no empty parent is left behind."""
        if self.must_exist.get(depth - 1) is (value is _ABSENT):
            return _ABSENT
        if depth == len(self.location):
            return self.change(value)
        step = self.location[depth]
        kind: Json = list if isinstance(step, KeyedItems) else dict
        if value is _ABSENT or value is None:
            before = self.location[depth - 1]
            value = {before.key: before.value} if isinstance(before, KeyedItems) else kind()
        if not isinstance(value, kind):
            raise EvalError(
                f"the location leads through {describe_type(value)} where it needs {describe_type(kind())}"
            )
        if isinstance(step, KeyedItems):
            return self._edit_items(value, step, depth)
        edited = self.edit(value.get(step, _ABSENT), depth + 1)
        return _ABSENT if edited is _ABSENT else value | {step: edited}

    def _edit_items(self, items: list[Json], step: KeyedItems, depth: int) -> Json:
        chosen = [
            index
            for index, item in enumerate(items)
            if step.value is None or (isinstance(item, dict) and equal(item.get(step.key), step.value))
        ]
        if not chosen and step.value is not None:
            created = self.edit(_ABSENT, depth + 1)
            return _ABSENT if created is _ABSENT else [*items, created]
        edits = {
            index: edited for index in chosen if (edited := self.edit(items[index], depth + 1)) is not _ABSENT
        }
        return [edits.get(index, item) for index, item in enumerate(items)] if edits else _ABSENT
