"""Strategic merge patches with anchors. Items that exist keep their places; new ones go first."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Final

from msgspec.structs import replace

from ostiary.lang.jmespath.values import scalar_text
from ostiary.lang.pattern import directives
from ostiary.lang.pattern.matcher import mismatch
from ostiary.lang.pattern.patches import Guard, ListPatch, ObjectPatch, Patch, ValuePatch
from ostiary.lang.pattern.scalars import is_only_itself
from ostiary.lang.pattern.tree import CONDITIONS, Anchor, Late, Slot, parse_pattern, split_anchor
from ostiary.model import wildcard
from ostiary.model.errors import EvalError
from ostiary.model.merge_keys import Shape, shape_of
from ostiary.model.values import Json, describe_type, equal

_ABSENT: Final = object()


class _Unmet(Exception):
    """A condition is false: the nearest list item is left alone, or else the whole object."""


def parse_patch(value: Json) -> Patch:
    """Parse a patch, in which Slots may stand for what holds variables."""
    if isinstance(value, list):
        items = tuple(map(parse_patch, value))
        return ListPatch(items, frozenset().union(*map(_anchors_in, items)))
    if not isinstance(value, dict):
        return value if isinstance(value, Slot) else ValuePatch(value)
    guards, fields, defaults, anchors = [], {}, set(), set()
    listings = {key: parse_patch(inner) for key, inner in value.items() if directives.is_directive(key)}
    for written, inner in value.items():
        anchor, key = split_anchor(written)
        if anchor not in (*CONDITIONS, Anchor.ADD):
            anchor, key = Anchor.NONE, written
        patch = parse_patch(inner)
        anchors |= {anchor} | _anchors_in(patch)
        if anchor in CONDITIONS:
            adds = Anchor.ADD in _anchors_in(patch)  # `(emptyDir): {+(sizeLimit): 1Gi}`
            wanted = scalar_text(inner) if isinstance(inner, int | float) else inner
            guards.append(Guard(anchor, key, None if adds else parse_pattern(wanted, _place(key))))
            if not adds:
                continue
        if anchor is Anchor.ADD:
            defaults.add(key)
        if key != "$patch" and key not in listings:
            fields[key] = patch
    anchors.discard(Anchor.NONE)
    directive = None if value.get("$patch") is None else str(value["$patch"])
    return ObjectPatch(tuple(guards), fields, frozenset(defaults), directive, frozenset(anchors), listings)


def _place(key: str) -> str:
    return "labels" if key in ("labels", "annotations") else key * (key == "metadata")


def _anchors_in(patch: Patch) -> frozenset[Anchor]:
    return patch.anchors if isinstance(patch, ObjectPatch | ListPatch) else frozenset()


def merge(patch: Patch, subject: Json, slots: Sequence[Json] = ()) -> Json:
    """Return the patched object, which shares all that did not change.

    A slot may hold a function of the value that it replaces.
    """
    if not isinstance(subject, dict):
        return subject
    shape = shape_of(str(subject.get("apiVersion")), str(subject.get("kind")))
    try:
        merged = _merge(patch, subject, shape, slots)
    except _Unmet:
        return subject
    return None if merged is _ABSENT else merged


def _merge(patch: Patch, current: Json, shape: Shape, slots: Sequence[Json]) -> Json:
    if isinstance(patch, Slot):
        filled = slots[patch.position]
        patch = parse_patch(filled(None if current is _ABSENT else current) if callable(filled) else filled)
    if isinstance(patch, ObjectPatch):
        return _merge_object(patch, current, shape, slots)
    if isinstance(patch, ListPatch):
        return _merge_list(patch, current, shape, slots)
    assert isinstance(patch, ValuePatch)
    return _ABSENT if patch.value is None else patch.value


def _existing(current: Json, empty: Json) -> Json:
    if current is _ABSENT or current is None:
        return empty
    if type(current) is not type(empty):
        raise EvalError(
            f"the patch has {describe_type(empty)} where the resource has {describe_type(current)}"
        )
    return current


def _merge_object(patch: ObjectPatch, current: Json, shape: Shape, slots: Sequence[Json]) -> Json:
    for guard in patch.guards:
        if not isinstance(current, dict) or guard.key not in current:
            raise _Unmet
        if guard.pattern is not None and mismatch(guard.pattern, current[guard.key], slots):
            raise _Unmet
    if patch.directive == "delete":
        return _ABSENT
    if patch.directive not in (None, "merge", "replace"):
        raise EvalError(f'"$patch" must be delete, replace or merge, not {patch.directive}')
    if patch.listings:
        return _merge_with_listings(patch, current, shape, slots)
    base = merged = {} if patch.directive == "replace" else _existing(current, {})
    for key, inner in patch.fields.items():
        before = base.get(key, _ABSENT)
        if key in patch.defaults and before is not _ABSENT:
            continue
        after = _merge(inner, before, shape.field(key), slots)
        if after is not before:
            merged = dict(base) if merged is base else merged
            if after is _ABSENT:
                del merged[key]
            else:
                merged[key] = after
    # An object is not made only to hold lists whose anchors selected nothing.
    selects_only = patch.fields and all(map(_anchors_in, patch.fields.values()))
    return current if selects_only and merged is base and patch.directive != "replace" else merged


def _merge_with_listings(patch: ObjectPatch, current: Json, shape: Shape, slots: Sequence[Json]) -> Json:
    listed = {key: _merge(each, _ABSENT, Shape(), slots) for key, each in patch.listings.items()}
    written = [key for key, each in patch.fields.items() if each != ValuePatch(None)]
    before = _existing(current, {})
    kept = directives.pruned(before, listed, written)
    merged = _merge_object(replace(patch, guards=(), listings={}), kept, shape, slots)
    # An object is not made only to say what it must not hold.
    return directives.ordered(merged, listed, before, shape) if merged or before is current else current


def _merge_list(patch: ListPatch, current: Json, shape: Shape, slots: Sequence[Json]) -> Json:
    items, plain = _existing(current, []), []
    replacing = not shape.patch_merges
    for item in patch.items:
        item = parse_patch(slots[item.position]) if isinstance(item, Slot) else item
        if isinstance(item, ObjectPatch) and item.anchors:
            items = _edit_selected(item, items, shape, slots)
        elif isinstance(item, ObjectPatch) and item.directive == "replace" and not item.fields:
            replacing = True
        else:
            plain.append(item)
    if patch.items and not plain and (not replacing or not shape.patch_merges):
        return items if isinstance(current, list) else current
    added = []
    items = [] if replacing else list(items)
    for item in plain:
        named = _plain_value(item, shape.patch_key, slots) if isinstance(item, ObjectPatch) else None
        near = _places_near(items, shape.patch_key, named)
        at = next((at for at in near if _is_same(item, items[at], shape, slots)), None)
        if at is None:
            added.append(None if item == ValuePatch(None) else _merge(item, _ABSENT, shape, slots))
        else:
            items[at] = _merge(item, items[at], shape, slots)
    return [item for item in added + items if item is not _ABSENT]


def _edit_selected(patch: ObjectPatch, items: list[Json], shape: Shape, slots: Sequence[Json]) -> list[Json]:
    """Apply an item that has anchors to every item that it names and whose conditions hold."""
    key = shape.patch_key or "name"
    name = _plain_value(patch, key, slots)
    if name is not _ABSENT:
        rest = {field: inner for field, inner in patch.fields.items() if field != key}
        patch = replace(patch, fields=rest)
    edited, applied, removed = list(items), False, False
    for at in _places_near(items, *_selecting_field(patch, key, name, slots)):
        item = items[at]
        if isinstance(item, dict) and (name is _ABSENT or wildcard.matches(str(name), str(item.get(key)))):
            with suppress(_Unmet):
                edited[at], applied = _merge_object(patch, item, shape, slots), True
                removed |= edited[at] is _ABSENT
    if Anchor.GLOBAL in patch.anchors and not applied:
        raise _Unmet
    return [item for item in edited if item is not _ABSENT] if removed else edited


def _selecting_field(patch: ObjectPatch, key: str, name: Json, slots: Sequence[Json]) -> tuple[str, Json]:
    """A field, and the only string in it that the patch can select. The string is None if there are more."""
    if name is not _ABSENT:
        return key, None if wildcard.has_wildcard(str(name)) else name
    if patch.guards and isinstance(pattern := patch.guards[0].pattern, Late):
        wanted = slots[pattern.position]
        return patch.guards[0].key, wanted if isinstance(wanted, str) and is_only_itself(wanted) else None
    return key, None


def _places_near(items: list[Json], key: str, wanted: Json) -> Sequence[int]:
    """Rule out the items that have another string at `key`, since a loop patches its list once for each item."""
    if type(wanted) is not str:
        return range(len(items))
    return [
        at
        for at, item in enumerate(items)
        if type(item) is not dict or (found := item.get(key)) == wanted or type(found) is not str
    ]


def _plain_value(patch: ObjectPatch, key: str, slots: Sequence[Json]) -> Json:
    found = None if key in patch.defaults else patch.fields.get(key)
    if isinstance(found, Slot):
        return _ABSENT if callable(filled := slots[found.position]) else filled
    return found.value if isinstance(found, ValuePatch) else _ABSENT


def _is_same(patch: Patch, item: Json, shape: Shape, slots: Sequence[Json]) -> bool:
    if isinstance(patch, ValuePatch):
        return equal(patch.value, item)
    if not isinstance(patch, ObjectPatch) or not isinstance(item, dict) or shape.patch_key not in item:
        return False
    # Ports of one number differ by their protocol, where both name it.
    named = ((key, _plain_value(patch, key, slots)) for key in shape.list_keys if key in item)
    return equal(_plain_value(patch, shape.patch_key, slots), item[shape.patch_key]) and all(
        value is _ABSENT or equal(value, item[key]) for key, value in named
    )
