"""Where a value surely matches a pattern, or is skipped by it. It mirrors `lang.pattern.matcher`."""

from collections.abc import Callable, Sequence
from functools import cache
from types import NoneType
from typing import NamedTuple, TypeAlias

from ostiary.backends.cel.screen import relations
from ostiary.backends.cel.screen.formulas import ALWAYS, NEVER, Formula, conjoin, disjoin
from ostiary.backends.cel.screen.lists import Loops, items_of
from ostiary.backends.cel.screen.scalars import scalar_matches
from ostiary.backends.cel.screen.values import (
    NO_KEY,
    NULL,
    Cases,
    Fixed,
    Item,
    member,
    set_apart,
    sides,
)
from ostiary.backends.cel.unprintable import Unprintable
from ostiary.lang.pattern.tree import (
    CONDITIONS,
    Anchor,
    Entry,
    Fields,
    Items,
    Late,
    Pattern,
    Present,
    Scalar,
    parse_pattern,
)


class _Fate(NamedTuple):
    """Where each surely holds."""

    allowed: Formula  # a match or a skip
    matched: Formula
    skipped: Formula
    unmatched: Formula  # a failure or a skip


_Quantifier: TypeAlias = Callable[[Callable[[_Fate], Formula]], Formula]

_MATCH = _Fate(ALWAYS, ALWAYS, NEVER, NEVER)
_FAILURE = _Fate(NEVER, NEVER, NEVER, ALWAYS)
_SKIP = _Fate(ALWAYS, NEVER, ALWAYS, ALWAYS)


class PatternReader:
    def __init__(self, loops: Loops, slots: Sequence[Cases]) -> None:
        self._loops = loops
        self._slots = slots

    def allowing(self, alternatives: Sequence[Pattern], subject: Item) -> Formula:
        found = [self._fate(pattern, subject) for pattern in alternatives]
        if len(found) == 1:
            return found[0].allowed
        return disjoin(*(each.matched for each in found), conjoin(*(each.skipped for each in found)))

    def _fate(self, pattern: Pattern, value: Item) -> _Fate:
        match pattern:
            case Present():
                return _over(set_apart(NoneType, value), lambda item: _FAILURE if item.is_null else _MATCH)
            case Fields():
                return _if_kind(value, dict, lambda holder: self._fields(pattern, holder))
            case Items(patterns):
                return _if_kind(value, list, lambda items: self._items(patterns, items))
            case Late(position, place):
                return _over(self._slots[position], lambda slot: self._filled(slot, place, value))
        return _over(set_apart(list, value), lambda item: self._scalar(pattern, item))

    def _filled(self, slot: Item, place: str, value: Item) -> _Fate:
        if isinstance(slot, Fixed):
            return self._fate(parse_pattern(slot.value, place), value)

        def same(text: Item) -> _Fate:
            """Whatever operators a string has, it matches itself."""
            is_scalar = text.kind in (str, int)
            return _either(
                sides(relations.equals(value, text, self._loops)).yes if is_scalar else NEVER, NEVER
            )

        return _over(set_apart(str, slot), same)

    def _scalar(self, pattern: Scalar, value: Item) -> _Fate:
        def one(item: Item) -> _Fate:
            return _either(*sides(scalar_matches(pattern.written, item, self._loops)))

        return self._each(value, one, may_skip=False) if value.kind is list else one(value)

    def _items(self, patterns: tuple[Pattern, ...], items: Item) -> _Fate:
        if not patterns:
            return _FAILURE
        first = patterns[0]
        if isinstance(first, Items | Late):
            raise Unprintable("a pattern with a list or a variable as a list's item is not screened")
        if isinstance(first, Scalar):
            return self._scalar(first, items)
        return self._each(items, lambda item: self._fate(first, item), _may_skip(first))

    def _each(self, items: Item, fate_of: Callable[[Item], _Fate], may_skip: bool) -> _Fate:
        """No item fails, and the list is skipped if it has items and all of them are."""
        every, some = self._quantifiers(items, fate_of)
        allowed = every(lambda fate: fate.allowed)
        if not may_skip:
            return _either(allowed, some(lambda fate: fate.unmatched))
        matched = conjoin(allowed, disjoin(every(lambda _: NEVER), some(lambda fate: fate.matched)))
        skipped = conjoin(some(lambda _: ALWAYS), every(lambda fate: fate.skipped))
        return _Fate(allowed, matched, skipped, skipped)

    def _quantifiers(self, items: Item, fate_of: Callable[[Item], _Fate]) -> tuple[_Quantifier, _Quantifier]:
        listed, once, loops = items_of(items), cache(fate_of), self._loops
        return (
            lambda side: loops.every(listed, lambda item: side(once(item))),
            lambda side: loops.some(listed, lambda item: side(once(item))),
        )

    def _fields(self, pattern: Fields, holder: Item) -> _Fate:
        first, anchored, plain = (
            [self._entry(entry, holder) for entry in entries]
            for entries in (pattern.first, pattern.anchored, pattern.plain)
        )
        return _in_turn([*first, _together(pattern, anchored), *plain])

    def _entry(self, entry: Entry, holder: Item) -> _Fate:
        if not entry.wild:
            return _over(member(holder, Fixed(entry.key)), lambda value: self._keyed(entry, value))

        def of_key(key: Item) -> _Fate:
            """A key that the entry is not about counts as skipped."""
            named = relations.like(key, entry.key)
            own = _over(member(holder, key), lambda value: self._keyed(entry, value))
            yes, no = sides(named)
            return _Fate(yes, conjoin(yes, own.matched), no, conjoin(yes, own.unmatched))

        every, some = self._quantifiers(holder, of_key)
        if entry.anchor in (Anchor.EQUALITY, Anchor.NEGATION):
            return _either(
                every(lambda key: disjoin(key.skipped, key.matched)), some(lambda key: key.unmatched)
            )
        absent = self._keyed(entry, NO_KEY)
        matched = disjoin(
            some(lambda key: key.matched), conjoin(absent.matched, every(lambda key: key.skipped))
        )
        none_match = every(lambda key: disjoin(key.skipped, key.unmatched))
        unmatched = conjoin(none_match, disjoin(absent.unmatched, some(lambda key: key.allowed)))
        return (
            _Fate(ALWAYS, matched, unmatched, unmatched)
            if entry.anchor in CONDITIONS
            else _either(matched, unmatched)
        )

    def _keyed(self, entry: Entry, value: Item) -> _Fate:
        if entry.anchor is Anchor.NONE:
            return self._fate(entry.pattern, NULL if value is NO_KEY else value)
        if value is NO_KEY:
            return _SKIP if entry.anchor is Anchor.CONDITION else _MATCH
        if entry.anchor is Anchor.NEGATION:
            return _FAILURE
        if entry.anchor is Anchor.EXISTENCE:
            return self._existence(entry.pattern, value)
        found = self._fate(entry.pattern, value)
        if entry.anchor is Anchor.EQUALITY:
            return found
        return _Fate(ALWAYS, found.matched, found.unmatched, found.unmatched)

    def _existence(self, pattern: Pattern, value: Item) -> _Fate:
        if not isinstance(pattern, Items):
            raise Unprintable("the anchor ^() is screened only with a list")

        def has(wanted: Pattern, items: Item) -> _Fate:
            every, some = self._quantifiers(items, lambda item: self._fate(wanted, item))
            return _either(some(lambda fate: fate.matched), every(lambda fate: fate.unmatched))

        return _if_kind(value, list, lambda items: _in_turn([has(each, items) for each in pattern.patterns]))


def _either(matched: Formula, unmatched: Formula) -> _Fate:
    return _Fate(matched, matched, NEVER, unmatched)


def _over(cases: Cases, fate_of: Callable[[Item], _Fate]) -> _Fate:
    found = [(guard, fate_of(item)) for guard, item in cases]
    return _Fate(*(disjoin(*(conjoin(guard, fate[side]) for guard, fate in found)) for side in range(4)))


def _if_kind(value: Item, kind: type, fate_of: Callable[[Item], _Fate]) -> _Fate:
    return _over(set_apart(kind, value), lambda item: fate_of(item) if item.kind is kind else _FAILURE)


def _in_turn(steps: Sequence[_Fate]) -> _Fate:
    """The first step that does not match decides."""
    whole = _MATCH
    for step in reversed(steps):
        whole = _Fate(
            step.allowed
            if whole.allowed == ALWAYS
            else disjoin(step.skipped, conjoin(step.allowed, whole.allowed)),
            conjoin(step.matched, whole.matched),
            disjoin(step.skipped, conjoin(step.allowed, whole.skipped)),
            disjoin(step.unmatched, whole.unmatched),
        )
    return whole


def _together(pattern: Fields, fates: Sequence[_Fate]) -> _Fate:
    """Of the anchored entries: a skip counts only if all skip and no condition came first, or it is global."""
    if not fates:
        return _MATCH
    allowed = conjoin(*(each.allowed for each in fates))
    skipped = NEVER if pattern.first else conjoin(*(each.skipped for each in fates))
    may_skip = [_may_skip(entry.pattern) for entry in pattern.anchored]
    failed = (each.unmatched for each, skips in zip(fates, may_skip, strict=True) if not skips)
    matched = conjoin(*(each.matched for each in fates))
    if any(may_skip) and not any(_may_skip(entry.pattern, (Anchor.GLOBAL,)) for entry in pattern.anchored):
        matched = allowed if pattern.first else conjoin(allowed, disjoin(*(each.matched for each in fates)))
    return _Fate(allowed, matched, skipped, disjoin(skipped, *failed))


def _may_skip(pattern: Pattern, anchors: tuple[Anchor, ...] = CONDITIONS) -> bool:
    if isinstance(pattern, Items):
        return any(_may_skip(each, anchors) for each in pattern.patterns)
    if isinstance(pattern, Fields):
        entries = pattern.first + pattern.anchored + pattern.plain
        return any(entry.anchor in anchors or _may_skip(entry.pattern, anchors) for entry in entries)
    return isinstance(pattern, Late)
