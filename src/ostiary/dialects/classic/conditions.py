"""Preconditions and deny conditions: read, written as code, and explained."""

import ast
from collections.abc import Iterator

from msgspec import Struct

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
from ostiary.dialects.classic.operators import OPERATORS, SET_TESTS, equals, is_plain_word, not_equals
from ostiary.ir import effects
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.emitter import Emitter
from ostiary.lang.jmespath.interpreter import interpret
from ostiary.lang.jmespath.tree import Node
from ostiary.lang.jmespath.values import brief
from ostiary.lang.program import Clue, Program
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError
from ostiary.model.fields import Field
from ostiary.model.values import Json

_BY_LOWER_CASE = {name.lower(): name for name in OPERATORS}
_NEGATED_SETS = ("AnyNotIn", "AllNotIn", "NotIn")


class Condition(Struct, frozen=True):
    key: Node
    operator: str
    value: Node
    message: Message
    source: str

    def holds(self, scope: Scope) -> bool:
        return OPERATORS[self.operator](interpret(self.key, scope), interpret(self.value, scope))

    def clue(self, scope: Scope) -> Clue:
        try:
            key, value = brief(interpret(self.key, scope)), brief(interpret(self.value, scope))
            seen = f"{key} {self.operator} {value} is {str(self.holds(scope)).lower()}"
        except EvalError as error:
            seen = f"error: {error}"
        return Clue(self.source, "; ".join(filter(None, (seen, self.message.text(scope)))))


class Conditions(Struct, frozen=True):
    """True when one of `any`, if there are any, and each of `all` holds."""

    any: tuple[Condition, ...] = ()
    all: tuple[Condition, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.any or self.all)

    def nodes(self) -> Iterator[Node]:
        for condition in self.any + self.all:
            yield from (condition.key, condition.value)

    def deciding(self, scope: Scope) -> list[Condition]:
        """Those that made the whole true, or those that made it false, or the one that is an error."""
        true: list[Condition] = []
        try:
            for condition in self.any:
                if condition.holds(scope):
                    true.append(condition)
                    break
            if self.any and not true:
                return list(self.any)
            for condition in self.all:
                if not condition.holds(scope):
                    return [condition]
        except EvalError:
            return [condition]
        return true + list(self.all)

    def clues(self, scope: Scope) -> list[Clue]:
        return [condition.clue(scope) for condition in self.deciding(scope)]

    def emit(self, emitter: Emitter, out: Block) -> ast.expr:
        result = emitter.module.fresh()
        if not self:
            return ast.Constant(True)
        steps = [(each, negate(load(result))) for each in self.any]
        steps += [(each, load(result)) for each in self.all]
        for position, (condition, undecided) in enumerate(steps):
            body = Block()
            body.append(assign(result, _emit_test(condition, emitter, body)))
            out += [when(undecided, body)] if position else body
        return load(result)

    def program(self) -> Program:
        module = Module("conditions")
        name, scope, body = module.fresh("f"), module.fresh("s"), Block()
        body.append(ast.Return(self.emit(Emitter(module, load(scope)), body)))
        module.define(name, [scope], body)
        either = " or ".join(each.source for each in self.any)
        source = " and ".join(filter(None, (either and f"({either})", *(each.source for each in self.all))))
        return Program(module.link(name), source, tree.names_read(*self.nodes()), self.clues)


def read_conditions(field: Field) -> Conditions:
    """Read `any` and `all`, or the older plain list, which means `all`."""
    if isinstance(field.value, list):
        return Conditions((), tuple(map(_read_condition, field)))
    field.only("any", "all")
    return Conditions(*(tuple(map(_read_condition, field[key])) for key in ("any", "all")))


def read_gate(field: Field, name: str = "preconditions") -> tuple[effects.Condition, ...]:
    """Read conditions as the engine tests them before an effect."""
    conditions = read_conditions(field)
    return (effects.Condition(name, conditions.program(), field.origin),) if conditions else ()


def _read_condition(field: Field) -> Condition:
    field.only("key", "operator", "value", "message")
    written = field["operator"].required().text()
    name = _BY_LOWER_CASE.get(written.lower()) or field["operator"].choice(OPERATORS)
    source = f"{_shown(field['key'].value)} {name} {_shown(field['value'].value)}"
    key, value = read_template(field["key"]), read_template(field["value"])
    return Condition(key, name, value, Message.read(field["message"]), source)


def _shown(value: Json) -> str:
    return value if isinstance(value, str) and value else brief(value)


def _emit_test(condition: Condition, emitter: Emitter, out: Block) -> ast.expr:
    """Give exactly True or False. What a constant side settles is worked out now."""
    module, name, operator = emitter.module, condition.operator, OPERATORS[condition.operator]
    key = held(module, emitter.value(condition.key, out), out)
    if isinstance(condition.value, tree.Literal):
        value = condition.value.value
        if name in SET_TESTS:
            test = SET_TESTS[name](value)
            if test([]):
                return module.call(test, key)
            return all_of(compare(key, ast.NotEq, module.value([])), module.call(test, key))
        if operator in (equals, not_equals) and (isinstance(value, bool) or is_plain_word(value)):
            same = compare(key, ast.Is if isinstance(value, bool) else ast.Eq, ast.Constant(value))
            return same if operator is equals else negate(any_of(same, is_null(key)))
    other = held(module, emitter.value(condition.value, out), out)
    general = module.call(operator, key, other)
    if name in SET_TESTS and isinstance(condition.key, tree.Literal) and isinstance(condition.key.value, str):
        listed = all_of(is_a(module, other, list), compare(key, ast.In, other))
        return ast.IfExp(listed, ast.Constant(name not in _NEGATED_SETS), general)
    return general
