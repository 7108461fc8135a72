"""Preconditions and deny conditions: read, written as code, and explained."""

import ast
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from ostiary.codegen.module import Module
from ostiary.codegen.nodes import (
    Block,
    all_of,
    any_of,
    assign,
    compare,
    held,
    is_a,
    is_null,
    load,
    negate,
    when,
)
from ostiary.dialects.classic.expressions import Message, read_template
from ostiary.dialects.classic.operators import (
    EQUALITIES,
    NEGATED,
    OPERATORS,
    SET_OPERATORS,
    Wild,
    is_plain_word,
    operator_for,
)
from ostiary.dialects.classic.provenance import is_requested, requested_names, with_requested_parts_quoted
from ostiary.documents.fields import Field
from ostiary.ir import bindings
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.emitter import Emitter
from ostiary.lang.jmespath.interpreter import interpret
from ostiary.lang.jmespath.tree import Node
from ostiary.lang.jmespath.values import Unresolved, brief
from ostiary.lang.program import Clue, Program
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError
from ostiary.model.values import Json

_BY_LOWER_CASE = {name.lower(): name for name in OPERATORS}


class Condition(Struct, frozen=True):
    key: Node
    operator: str
    value: Node
    message: Message
    source: str
    wild: Wild = Wild()
    quoted: tuple[Node, Node] | None = None  # the sides, if one mixes the requester's text with patterns

    @property
    def operands(self) -> tuple[Node, Node]:
        return self.quoted or (self.key, self.value)

    def holds(self, scope: Scope) -> bool:
        return operator_for(self.operator, self.wild)(*(interpret(side, scope) for side in self.operands))

    def clue(self, scope: Scope) -> Clue:
        try:
            key, value = brief(interpret(self.key, scope)), brief(interpret(self.value, scope))
            seen = f"{key} {self.operator} {value} is {str(self.holds(scope)).lower()}"
        except EvalError as error:
            seen = f"error: {error}"
        return Clue(self.source, "; ".join(filter(None, (seen, self.message.text(scope)))))


_NONE_OF_NONE = Condition(
    tree.Literal(True), "Equals", tree.Literal(False), Message((tree.Literal(""),)), "any: []"
)


class Conditions(Struct, frozen=True):
    """True when one of `any`, if there are any, and each of `all` holds.

    An error in `all` counts even when `any` is false. With `all_first`, a false `all` settles the matter.
    """

    any: tuple[Condition, ...] = ()
    all: tuple[Condition, ...] = ()
    all_first: bool = False

    def __bool__(self) -> bool:
        return bool(self.any or self.all)

    def nodes(self) -> Iterator[Node]:
        for condition in self.any + self.all:
            yield from (condition.key, condition.value)

    def deciding(self, scope: Scope) -> list[Condition]:
        """Those that made the whole true, or those that made it false, or the one that is an error."""
        found: dict[bool, list[Condition]] = {}  # for `any` the first true one, for `all` the first false
        for decisive in (False, True) if self.all_first else (True, False):
            for condition in self.any if decisive else self.all:
                try:
                    if condition.holds(scope) is decisive:
                        found[decisive] = [condition]
                        break
                except EvalError:
                    return [condition]
            if self.all_first and False in found:
                return found[False]
        if self.any and True not in found:
            return list(self.any)
        return found.get(False) or found.get(True, []) + list(self.all)

    def lacks_key_of(self, names: frozenset[str], scope: Scope) -> bool:
        """Tell whether what stops these is a missing key, in an expression that reads one of the names."""
        (condition,) = self.deciding(scope)
        parts = (part for side in (condition.key, condition.value) for part in tree.walk(side))
        for variable in (part for part in parts if isinstance(part, tree.Variable)):
            try:
                interpret(variable, scope)
            except Unresolved:
                reads = tree.names_read(variable)
                if reads is not None and not reads & names:
                    return False
        return True

    def clues(self, scope: Scope) -> list[Clue]:
        return [condition.clue(scope) for condition in self.deciding(scope)]

    def emit(self, emitter: Emitter, out: Block) -> ast.expr:
        if not (self.any and self.all):
            return _emit_until(bool(self.any), self.any or self.all, emitter, out)
        if not self.all_first:
            either = _emit_until(True, self.any, emitter, out)
            return held(emitter.module, all_of(either, _emit_until(False, self.all, emitter, out)), out)
        result, body = emitter.module.fresh(), Block()
        out.append(assign(result, _emit_until(False, self.all, emitter, out)))
        body.append(assign(result, _emit_until(True, self.any, emitter, body)))
        out.append(when(load(result), body))
        return load(result)

    def program(self) -> Program:
        module = Module("conditions")
        name, scope, body = module.fresh("f"), module.fresh("s"), Block()
        body.append(ast.Return(self.emit(Emitter(module, load(scope)), body)))
        module.define(name, [scope], body)
        either = " or ".join(each.source for each in self.any)
        source = " and ".join(filter(None, (either and f"({either})", *(each.source for each in self.all))))
        return Program(module.link(name), source, tree.names_read(*self.nodes()), self.clues)


def read_conditions(field: Field, *, granting: bool = False) -> Conditions:
    """Read `any` and `all`, or the older plain list, which means `all`.

    Most conditions bring a rule to bear when they hold. Those that are `granting` let something happen: an
    exception, a trusted attestation, a cleanup.
    """
    if isinstance(field.value, list):
        return Conditions((), tuple(_read_condition(item, granting) for item in field))
    field.only("any", "all")
    either, every = (tuple(_read_condition(item, granting) for item in field[key]) for key in ("any", "all"))
    return Conditions((_NONE_OF_NONE,) if field["any"].value == [] else either, every)


def read_v2_conditions(field: Field) -> Conditions:
    """Read those of an exception or a cleanup policy, where an empty `any` is as good as none."""
    conditions = read_conditions(field, granting=True)
    either = () if conditions.any == (_NONE_OF_NONE,) else conditions.any
    return Conditions(either, conditions.all, all_first=True)


def read_gate(field: Field, name: str = "preconditions") -> tuple[bindings.Condition, ...]:
    """Read a rule's `preconditions`, or the `conditions` of a v2 kind, as the engine tests them."""
    conditions = read_conditions(field) if name == "preconditions" else read_v2_conditions(field)
    return (bindings.Condition(name, conditions.program(), field.origin),) if conditions else ()


def _read_condition(field: Field, granting: bool) -> Condition:
    field.only("key", "operator", "value", "message")
    written = field["operator"].required().text()
    name = _BY_LOWER_CASE.get(written.lower()) or field["operator"].choice(OPERATORS)
    source = f"{_shown(field['key'].value)} {name} {_shown(field['value'].value)}"
    key, value = read_template(field["key"]), read_template(field["value"])
    condition = Condition(key, name, value, Message.read(field["message"]), source)
    a_match_lets_in = (name in SET_OPERATORS or name in EQUALITIES) and (name in NEGATED) is not granting
    return _without_requested_patterns(condition, field) if a_match_lets_in else condition


def _without_requested_patterns(condition: Condition, field: Field) -> Condition:
    sides, is_set = (condition.key, condition.value), condition.operator in SET_OPERATORS
    if isinstance(condition.value, tree.Literal) and (not is_set or isinstance(condition.key, tree.Literal)):
        return condition
    names = requested_names(field)
    wild = Wild(*(not is_requested(names, side) for side in sides))
    key, value = (
        with_requested_parts_quoted(names, side, listed=is_set) if has_patterns else side
        for side, has_patterns in zip(sides, (wild.key and is_set, wild.value), strict=True)
    )
    return replace(condition, wild=wild, quoted=None if (key, value) == sides else (key, value))


def _shown(value: Json) -> str:
    return value if isinstance(value, str) and value else brief(value)


def _emit_until(decisive: bool, conditions: Sequence[Condition], emitter: Emitter, out: Block) -> ast.expr:
    """Test in turn, and stop at the first that gives the decisive answer."""
    result = emitter.module.fresh()
    for position, condition in enumerate(conditions):
        body = Block()
        body.append(assign(result, _emit_test(condition, emitter, body)))
        out += [when(negate(load(result)) if decisive else load(result), body)] if position else body
    return load(result) if conditions else ast.Constant(True)


def _emit_test(condition: Condition, emitter: Emitter, out: Block) -> ast.expr:
    """Give exactly True or False. What a constant side settles is worked out now."""
    module, name = emitter.module, condition.operator
    key = held(module, emitter.value(condition.operands[0], out), out)
    if isinstance(condition.value, tree.Literal):
        value = condition.value.value
        if name in SET_OPERATORS:
            test = SET_OPERATORS[name].test_for(value, condition.wild)
            if test([]):
                return module.call(test, key)
            return all_of(compare(key, ast.NotEq, module.value([])), module.call(test, key))
        if name in EQUALITIES and (isinstance(value, bool) or is_plain_word(value)):
            same = compare(key, ast.Is if isinstance(value, bool) else ast.Eq, ast.Constant(value))
            return negate(any_of(same, is_null(key))) if name in NEGATED else same
    other = held(module, emitter.value(condition.operands[1], out), out)
    general = module.call(operator_for(name, condition.wild), key, other)
    if (
        name in SET_OPERATORS
        and isinstance(condition.key, tree.Literal)
        and isinstance(condition.key.value, str)
    ):
        listed = all_of(is_a(module, other, list), compare(key, ast.In, other))
        return ast.IfExp(listed, ast.Constant(name not in NEGATED), general)
    return general
