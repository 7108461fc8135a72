"""Validating patterns in CEL."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ostiary.backends.cel.checks.comparisons import like, like_computed, matches_scalar, samples_for, text_of
from ostiary.backends.cel.expressions.printer import Printer
from ostiary.backends.cel.expressions.values import ANY, Value, as_list, constant, settled
from ostiary.backends.cel.text import code
from ostiary.backends.cel.text.code import FALSE, TRUE, Code, all_of, any_of, choose, negate, relate
from ostiary.backends.cel.text.syntax import nodes_of
from ostiary.backends.cel.unprintable import Unprintable
from ostiary.lang.cel.tree import Literal
from ostiary.lang.jmespath.tree import Node
from ostiary.lang.pattern.matcher import outcome
from ostiary.lang.pattern.scalars import alternatives_of
from ostiary.lang.pattern.tree import (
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
from ostiary.model import wildcard
from ostiary.model.values import Json


class MatchCode(NamedTuple):
    allowed: Code  # a match or a skip
    skipped: Code = FALSE
    skipped_globally: Code = FALSE  # by a global anchor, with no list between

    @property
    def matched(self) -> Code:
        return all_of(self.allowed, negate(self.skipped))


_OPERATOR = re.compile(r"^[!<>]| \| ")
_MATCH, _FAILURE, _SKIP = MatchCode(TRUE), MatchCode(FALSE), MatchCode(TRUE, TRUE)
_OF_CONSTANT = {True: _MATCH, False: _FAILURE, None: _SKIP}
_STAND_INS: dict[str, list[Json]] = {
    "string": [""],
    "boolean": [False, True],
    "integer": [0, 1, -1],
    ANY: [""],
}


class PatternPrinter(Struct, frozen=True):
    printer: Printer
    slots: Sequence[Node]

    def allowing(self, alternatives: Sequence[Pattern], subject: Value) -> Code:
        found = [self.match(pattern, subject, _FAILURE) for pattern in alternatives]
        if len(found) == 1:
            return found[0].allowed
        return any_of(*(each.matched for each in found), all_of(*(each.skipped for each in found)))

    def match(self, pattern: Pattern, value: Value, if_absent: MatchCode) -> MatchCode:
        """Where something empty fares as an absent value does, it stands in, and no guard is needed."""
        if (
            isinstance(pattern, Late)
            and (filled := self.printer.plain(self.slots[pattern.position])).is_constant
        ):
            pattern = parse_pattern(filled.constant, pattern.place)
        if value.present is TRUE:
            return self._present(pattern, value)
        if isinstance(pattern, Fields) and _on_constant(pattern, {}) == if_absent and value.optional:
            return self._fields(pattern, value)
        for stand_in in _stand_ins(pattern, value) if value.optional else ():
            if _on_constant(pattern, stand_in) == if_absent:
                return self._present(pattern, value.or_else(stand_in))
        inner = self._present(pattern, value.sure())
        return MatchCode(*(choose(value.present, *pair) for pair in zip(inner, if_absent, strict=True)))

    def _present(self, pattern: Pattern, value: Value) -> MatchCode:
        match pattern:
            case Present():
                return _MATCH
            case Fields():
                return self._fields(pattern, value) if value.kind in ("map", ANY) else _FAILURE
            case Items(patterns) if value.kind in ("list", ANY) and patterns:
                return self._items(
                    patterns[0], value if value.kind == "list" else replace(value, type="[]any")
                )
            case Items():
                return _FAILURE
        if value.kind == "list" or (value.kind == ANY and value.label.endswith("s")):
            return self._items(pattern, as_list(value))
        if isinstance(pattern, Late):
            return MatchCode(self._computed(self.slots[pattern.position], value))
        self.printer.compared(value, *samples_for(pattern.written))
        return MatchCode(matches_scalar(value, pattern.written))

    def _computed(self, written: Node, value: Value) -> Code:
        pattern = settled(self.printer.value(written))
        texts = (node.value for node in nodes_of(pattern.code) if isinstance(node, Literal))
        if pattern.kind in ("list", "map") or any(
            isinstance(text, str) and _OPERATOR.search(text) for text in texts
        ):
            raise Unprintable("a pattern whose operators or structure go with variables is not converted")
        if pattern.patterned:
            return like_computed(text_of(value), text_of(pattern))
        self.printer.note(
            f"{pattern.code} is compared as written; a classic pattern reads wildcards, operators and measures in it"
        )
        return (
            relate(value.code, "==", pattern.code)
            if value.kind == pattern.kind
            else relate(text_of(value), "==", text_of(pattern))
        )

    def _items(self, each: Pattern, items: Value) -> MatchCode:
        if isinstance(each, Items):
            raise Unprintable("a pattern for a list of lists is not converted")
        inner, name, item = self.printer.each_of(items)
        found = replace(self, printer=inner).match(
            each, replace(item, label=item.label.rstrip("s")), _FAILURE
        )
        filled = relate(code.call("size", items.code), ">", code.literal(0))
        skipped = (
            FALSE if found.skipped is FALSE else all_of(filled, code.every(items.code, name, found.skipped))
        )
        return MatchCode(code.every(items.code, name, found.allowed), skipped)

    def _fields(self, pattern: Fields, value: Value) -> MatchCode:
        anchored = [self._entry(entry, value) for entry in pattern.anchored]
        all_skip = all_of(*(each.skipped for each in anchored)) if anchored and not pattern.first else FALSE
        together = _in_turn([each._replace(skipped=each.skipped_globally) for each in anchored])
        return _in_turn(
            [
                *(self._entry(entry, value) for entry in pattern.first),
                together._replace(skipped=any_of(all_skip, together.skipped)),
                *(self._entry(entry, value) for entry in pattern.plain),
            ]
        )

    def _entry(self, entry: Entry, parent: Value) -> MatchCode:
        if entry.wild:
            return self._wild_entry(entry, parent)
        value, pattern = self.printer.field(parent, entry.key), entry.pattern
        match entry.anchor:
            case Anchor.NONE:
                return self.match(pattern, value, _on_constant(pattern, None) or _FAILURE)
            case Anchor.EQUALITY:
                return self.match(pattern, value, _MATCH)
            case Anchor.NEGATION:
                return MatchCode(negate(value.present))
            case Anchor.EXISTENCE if isinstance(pattern, Items):
                inner, name, item = self.printer.each_of(value)
                tests = (
                    replace(self, printer=inner).match(each, item, _FAILURE) for each in pattern.patterns
                )
                return MatchCode(
                    any_of(
                        negate(value.present),
                        all_of(*(code.some(value.code, name, test.matched) for test in tests)),
                    )
                )
            case Anchor.EXISTENCE:
                raise Unprintable("the anchor ^() needs a list")
        is_global = entry.anchor is Anchor.GLOBAL
        skipped = negate(self.match(pattern, value, _MATCH if is_global else _FAILURE).matched)
        return MatchCode(TRUE, skipped, skipped if is_global else FALSE)

    def _wild_entry(self, entry: Entry, parent: Value) -> MatchCode:
        inner, name = self.printer.fresh("key")
        labels, named = parent.or_else({}).code, like(Code(name), entry.key)
        example = inner.field(parent, constant(entry.key.replace("*", "x").replace("?", "y")))
        value = replace(example.sure(), code=parent.code.then(f"[{name}]"))
        test = replace(self, printer=inner).match(entry.pattern, value, _FAILURE).matched
        if entry.anchor in (Anchor.NEGATION, Anchor.EQUALITY):
            return MatchCode(
                code.every(
                    labels, name, any_of(negate(named), test if entry.anchor is Anchor.EQUALITY else FALSE)
                )
            )
        found, none = code.some(labels, name, all_of(named, test)), code.every(labels, name, negate(named))
        if entry.anchor is Anchor.NONE:
            return MatchCode(any_of(found, none if _on_constant(entry.pattern, None) == _MATCH else FALSE))
        if entry.anchor is Anchor.GLOBAL:
            return MatchCode(TRUE, *[negate(any_of(found, none))] * 2)
        return MatchCode(TRUE, negate(found))


def _in_turn(steps: Sequence[MatchCode]) -> MatchCode:
    """The first step that does not match decides."""
    whole = _MATCH
    for step in reversed(steps):
        whole = MatchCode(
            step.allowed
            if whole.allowed is TRUE
            else any_of(step.skipped, all_of(step.allowed, whole.allowed)),
            any_of(step.skipped, all_of(step.allowed, whole.skipped)),
            any_of(step.skipped_globally, all_of(step.matched, whole.skipped_globally)),
        )
    return whole


def _on_constant(pattern: Pattern, value: Json) -> MatchCode | None:
    """None if variables decide."""
    try:
        return _OF_CONSTANT[outcome(pattern, value, ())]
    except IndexError:
        return None


def _stand_ins(pattern: Pattern, value: Value) -> list[Json]:
    if isinstance(pattern, Items) or (value.kind == "list" and isinstance(pattern, Scalar)):
        return [[]]
    if not isinstance(pattern, Scalar) or (value.kind == ANY and value.label.endswith("s")):
        return []
    first = alternatives_of(pattern.written)[0][0].operand if isinstance(pattern.written, str) else "*"
    is_word = not wildcard.has_wildcard(first) and "!-" not in first
    named = [first] if value.kind == "string" and is_word else []
    return _STAND_INS.get(value.kind, []) + named
