"""Writes comparisons as code, and explains what decided them."""

import ast
from collections.abc import Sequence

from ostiary.analysis.reads import names_queried
from ostiary.backends.python.expressions.templates import message_text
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
from ostiary.ir.comparisons import Compare, Comparisons
from ostiary.ir.judgements import Deny
from ostiary.lang.comparisons import EQUALITIES, NEGATED, SET_OPERATORS, is_plain_word, operator_for
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.emitter import Emitter
from ostiary.lang.jmespath.interpreter import interpret
from ostiary.lang.jmespath.values import Unresolved, brief
from ostiary.lang.program import Clue, Program
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError


def compile_comparisons(conditions: Comparisons) -> Program:
    module = Module("conditions")
    name, scope, body = module.fresh("f"), module.fresh("s"), Block()
    body.append(ast.Return(emit_comparisons(conditions, Emitter(module, load(scope)), body)))
    module.define(name, [scope], body)
    either = " or ".join(each.source for each in conditions.any)
    source = " and ".join(filter(None, (either and f"({either})", *(each.source for each in conditions.all))))
    reads = names_queried([(each.key, each.value) for each in conditions.any + conditions.all])
    return Program(module.link(name), source, reads, lambda scope: comparison_clues(conditions, scope))


def emit_comparisons(conditions: Comparisons, emitter: Emitter, out: Block) -> ast.expr:
    some, every = conditions.any, conditions.all
    if not (some and every):
        return _emit_until(bool(some), some or every, emitter, out)
    if not conditions.all_first:
        either = _emit_until(True, some, emitter, out)
        return held(emitter.module, all_of(either, _emit_until(False, every, emitter, out)), out)
    result, body = emitter.module.fresh(), Block()
    out.append(assign(result, _emit_until(False, every, emitter, out)))
    body.append(assign(result, _emit_until(True, some, emitter, body)))
    out.append(when(load(result), body))
    return load(result)


def _emit_until(decisive: bool, conditions: Sequence[Compare], emitter: Emitter, out: Block) -> ast.expr:
    """Test in turn, and stop at the first that gives the decisive answer."""
    result = emitter.module.fresh()
    for position, condition in enumerate(conditions):
        body = Block()
        body.append(assign(result, _emit_test(condition, emitter, body)))
        out += [when(negate(load(result)) if decisive else load(result), body)] if position else body
    return load(result) if conditions else ast.Constant(True)


def _emit_test(condition: Compare, emitter: Emitter, out: Block) -> ast.expr:
    """Give exactly True or False. What a constant side settles is worked out now."""
    module, name = emitter.module, condition.operator
    key = held(module, emitter.value(condition.operands[0], out), out)
    if isinstance(condition.value.tree, tree.Literal):
        value = condition.value.tree.value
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
    written = condition.key.tree
    if name in SET_OPERATORS and isinstance(written, tree.Literal) and isinstance(written.value, str):
        listed = all_of(is_a(module, other, list), compare(key, ast.In, other))
        return ast.IfExp(listed, ast.Constant(name not in NEGATED), general)
    return general


def deciding(conditions: Comparisons, scope: Scope) -> list[Compare]:
    """Those that made the whole true, or those that made it false, or the one that is an error."""
    found: dict[bool, list[Compare]] = {}  # for `any` the first true one, for `all` the first false
    for decisive in (False, True) if conditions.all_first else (True, False):
        for condition in conditions.any if decisive else conditions.all:
            try:
                if _holds(condition, scope) is decisive:
                    found[decisive] = [condition]
                    break
            except EvalError:
                return [condition]
        if conditions.all_first and False in found:
            return found[False]
    if conditions.any and True not in found:
        return list(conditions.any)
    return found.get(False) or found.get(True, []) + list(conditions.all)


def denial_text(check: Deny, scope: Scope) -> str:
    conditions = check.conditions
    worded = any(each.message for each in conditions.any + conditions.all)
    messages = [check.message, *(each.message for each in (deciding(conditions, scope) if worded else ()))]
    return "; ".join(filter(None, [message_text(each, scope) for each in messages])) or check.default_message


def lacks_key_of(conditions: Comparisons, names: frozenset[str], scope: Scope) -> bool:
    """Tell whether what stops the conditions is a missing key, in an expression that reads one of the names."""
    (condition,) = deciding(conditions, scope)
    parts = (part for side in (condition.key, condition.value) for part in tree.walk(side.tree))
    for variable in (part for part in parts if isinstance(part, tree.Variable)):
        try:
            interpret(variable, scope)
        except Unresolved:
            reads = tree.names_read(variable)
            if reads is not None and not reads & names:
                return False
    return True


def comparison_clues(conditions: Comparisons, scope: Scope) -> list[Clue]:
    return [_clue(condition, scope) for condition in deciding(conditions, scope)]


def _holds(condition: Compare, scope: Scope) -> bool:
    sides = (interpret(side, scope) for side in condition.operands)
    return operator_for(condition.operator, condition.wild)(*sides)


def _clue(condition: Compare, scope: Scope) -> Clue:
    try:
        key, value = (brief(interpret(side.tree, scope)) for side in (condition.key, condition.value))
        seen = f"{key} {condition.operator} {value} is {str(_holds(condition, scope)).lower()}"
    except EvalError as error:
        seen = f"error: {error}"
    return Clue(condition.source, "; ".join(filter(None, (seen, message_text(condition.message, scope)))))
