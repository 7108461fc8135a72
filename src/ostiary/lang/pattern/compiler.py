"""Writes a validating pattern as Python statements, which tell whether it matches and not where."""

import ast
from collections.abc import Callable, Sequence

from ostiary.codegen.module import Module
from ostiary.codegen.nodes import (
    Block,
    all_of,
    any_of,
    assign,
    call,
    compare,
    held,
    is_a,
    is_null,
    load,
    loop,
    method,
    negate,
    subscript,
    when,
)
from ostiary.lang.pattern.matcher import outcome
from ostiary.lang.pattern.scalars import ScalarTerm, alternatives_of
from ostiary.lang.pattern.tree import (
    Anchor,
    Entry,
    Fields,
    Items,
    Late,
    Pattern,
    Present,
    Scalar,
    weighs_global_skip,
)
from ostiary.model import wildcard
from ostiary.model.values import JsonObject

_MAX_LOOPS = 8  # CPython limits how deep loops nest in one function.
_SIGNS: dict[str, type[ast.cmpop]] = {
    ">=": ast.GtE,
    "<=": ast.LtE,
    ">": ast.Gt,
    "<": ast.Lt,
    "!": ast.NotEq,
    "": ast.Eq,
}


def _give(value: bool | None) -> Block:
    return [ast.Return(ast.Constant(value))]


def _is(value: ast.expr, wanted: bool | None) -> ast.expr:
    return compare(value, ast.Is, ast.Constant(wanted))


def pattern_statements(
    module: Module, pattern: Pattern, value: ast.expr, slots: ast.expr, skipped: object = None
) -> Block:
    """Statements that return True for a match, False for a failure, and `skipped` for a skip."""
    return [
        *_Writer(module, slots).match(pattern, value, [ast.Return(module.value(skipped))], 0),
        *_give(True),
    ]


def pattern_call(module: Module, pattern: Pattern, value: ast.expr, slots: ast.expr) -> ast.expr:
    """The same, as the call of a function."""
    name, subject, filled = module.fresh("p"), module.fresh(), module.fresh()
    module.define(name, [subject, filled], pattern_statements(module, pattern, load(subject), load(filled)))
    return call(load(name), value, slots)


class _Writer:
    """Statements fall through on a match. Within a condition, `fail` is a skip too."""

    def __init__(self, module: Module, slots: ast.expr, fail: Block | None = None) -> None:
        self._module = module
        self._slots = slots
        self._fail = fail or _give(False)

    def match(self, pattern: Pattern, value: ast.expr, skip: Block, loops: int) -> Block:
        out = Block()
        value = held(self._module, value, out)
        match pattern:
            case Scalar():
                return [*out, when(negate(self._scalar(pattern, value)), self._fail)]
            case Present():
                return [*out, when(is_null(value), self._fail)]
            case Fields() if not weighs_global_skip(pattern):
                return out + self._fields(pattern, value, skip, loops)
            case Items((Fields() as each, *_)):
                return out + self._items(each, value, skip, loops)
        return out + self._settled(self._interpreted(pattern, value), skip)

    def _interpreted(self, pattern: Pattern, value: ast.expr) -> ast.expr:
        return self._module.call(outcome, self._module.value(pattern), value, self._slots)

    def _settled(self, result: ast.expr, skip: Block) -> Block:
        out = Block()
        result = held(self._module, result, out)
        return [*out, when(negate(result), [when(is_null(result), skip, self._fail)])]

    def _unless_a(self, kind: type, value: ast.expr) -> ast.stmt:
        return when(negate(is_a(self._module, value, kind)), self._fail)

    def _fields(self, pattern: Fields, value: ast.expr, skip: Block, loops: int) -> Block:
        out = [self._unless_a(dict, value)]
        for entry in pattern.first:
            out += self._entry(entry, value, skip, loops)
        skipping = [entry for entry in pattern.anchored if _entry_may_skip(entry)]
        results = []
        for entry in pattern.anchored:
            if entry in skipping:
                alone = Fields((entry,), (), ())
                results.append(held(self._module, pattern_call(self._module, alone, value, self._slots), out))
                out.append(when(_is(results[-1], False), self._fail))
            else:
                out += self._entry(entry, value, skip, loops)
        if skipping and len(skipping) == len(pattern.anchored) and not pattern.first:
            out.append(when(negate(any_of(*results)), skip))
        for entry in pattern.plain:
            out += self._entry(entry, value, skip, loops)
        return out

    def _entry(self, entry: Entry, value: ast.expr, skip: Block, loops: int) -> Block:
        key, pattern = ast.Constant(entry.key), entry.pattern
        if entry.wild or (entry.anchor is Anchor.EXISTENCE and not isinstance(pattern, Items)):
            checked = self._settled(self._interpreted(Fields((entry,), (), ()), value), skip)
            if entry.wild and entry.anchor in (Anchor.EQUALITY, Anchor.NEGATION):
                matcher = self._module.value(wildcard.matcher(entry.key))
                return [when(self._module.call(_has_key_like, value, matcher), checked)]
            return checked
        present, inner = compare(key, ast.In, value), subscript(value, key)
        match entry.anchor:
            case Anchor.NONE:
                return self.match(pattern, method(value, "get", key), skip, loops)
            case Anchor.NEGATION:
                return [when(present, self._fail)]
            case Anchor.EQUALITY:
                return [when(present, self.match(pattern, inner, skip, loops))]
            case Anchor.EXISTENCE if isinstance(pattern, Items):
                return [when(present, self._existence(pattern.patterns, inner))]
        condition = _Writer(self._module, self._slots, skip).match(pattern, inner, skip, loops)
        return [when(present, condition, skip if entry.anchor is Anchor.CONDITION else ())]

    def _existence(self, patterns: Sequence[Pattern], value: ast.expr) -> Block:
        out = Block()
        items = held(self._module, value, out)
        out.append(self._unless_a(list, items))
        for pattern in patterns:
            item = self._module.fresh()
            found = when(pattern_call(self._module, pattern, load(item), self._slots), [ast.Break()])
            out.append(ast.For(ast.Name(item, ast.Store()), items, [found], self._fail))
        return out

    def _items(self, each: Fields, value: ast.expr, skip: Block, loops: int) -> Block:
        item, out = self._module.fresh(), [self._unless_a(list, value)]
        if loops < _MAX_LOOPS and not _may_skip(each):
            return [*out, loop(item, value, self.match(each, load(item), skip, loops + 1))]
        applied, body = self._module.fresh(), Block()
        result = held(self._module, pattern_call(self._module, each, load(item), self._slots), body)
        body.append(when(result, [assign(applied, result)], [when(_is(result, False), self._fail)]))
        return [
            *out,
            assign(applied, negate(value)),
            loop(item, value, body),
            when(negate(load(applied)), skip),
        ]

    def _scalar(self, pattern: Scalar, value: ast.expr) -> ast.expr:
        """The usual ways to match are spelt out, ahead of the whole test."""
        written, whole = pattern.written, self._module.call(pattern.test, value)
        if isinstance(written, bool):
            return any_of(_is(value, written), whole)
        if not isinstance(written, str | int):
            return whole
        alternatives = alternatives_of(str(written))
        if all(_is_whole_number(term) for terms in alternatives for term in terms):
            within = (
                all_of(*(compare(value, _SIGNS[sign], ast.Constant(int(text))) for sign, text in terms))
                for terms in alternatives
            )
            return ast.IfExp(is_a(self._module, value, int), any_of(*within), whole)
        return any_of(*filter(None, (self._shortcut(terms, value) for terms in alternatives)), whole)

    def _shortcut(self, terms: Sequence[ScalarTerm], value: ast.expr) -> ast.expr | None:
        if len(terms) > 1 or terms[0].sign:
            return None
        text = terms[0].operand
        if text in ("true", "false"):
            return _is(value, text == "true")
        if text in ("?*", "*?"):
            return all_of(is_a(self._module, value, str), value)
        return None if wildcard.has_wildcard(text) else compare(value, ast.Eq, ast.Constant(text))


def _is_whole_number(term: ScalarTerm) -> bool:
    return (
        term.sign in _SIGNS and term.operand.isascii() and term.operand.isdigit() and len(term.operand) < 16
    )


def _has_key_like(value: JsonObject, matches: Callable[[str], bool]) -> bool:
    return any(map(matches, value))


def _may_skip(pattern: Pattern) -> bool:
    if isinstance(pattern, Items):
        return any(map(_may_skip, pattern.patterns))
    if isinstance(pattern, Fields):
        return any(map(_entry_may_skip, pattern.first + pattern.anchored + pattern.plain))
    return isinstance(pattern, Late)


def _entry_may_skip(entry: Entry) -> bool:
    if entry.anchor in (Anchor.NEGATION, Anchor.EXISTENCE):
        return False
    return entry.anchor in (Anchor.CONDITION, Anchor.GLOBAL) or _may_skip(entry.pattern)
