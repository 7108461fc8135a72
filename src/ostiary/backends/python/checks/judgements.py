"""Compiles a pattern, a denial, or loops of them, into one function.

The function gives True, or just enough to say what failed; wording that is left to the slow path.
"""

import ast
from collections.abc import Callable, Sequence

from ostiary.analysis.reads import names_queried
from ostiary.backends.python.bindings import compile_layers
from ostiary.backends.python.checks.failures import clues_of, failure_of, has_fixed_words, skip_of
from ostiary.backends.python.compiled import SKIPPED, UNMATCHED, CompiledCheck, Failed
from ostiary.backends.python.expressions.comparisons import emit_comparisons, lacks_key_of
from ostiary.codegen.module import Module
from ostiary.codegen.nodes import (
    Block,
    any_of,
    assign,
    compare,
    held,
    is_a,
    is_null,
    load,
    loop,
    negate,
    store,
    subscript,
    when,
)
from ostiary.ir.judgements import CheckLoop, Deny, ForEach, Judgement, Matches
from ostiary.ir.loops import Iteration
from ostiary.lang.jmespath.emitter import Emitter
from ostiary.lang.jmespath.values import Unresolved, brief
from ostiary.lang.pattern.compiler import pattern_call, pattern_statements
from ostiary.lang.program import Clue, Program
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError
from ostiary.model.result import Finding, Status
from ostiary.model.values import Json, describe_type


class _FailedElement(Failed, frozen=True):
    """The element of a loop that failed."""

    check: Matches | Deny
    scope: Scope
    subject: Json
    depth: int


def compile_judgement(check: Judgement) -> CompiledCheck:
    module = Module("validate")
    name, scope = module.fresh("f"), module.fresh("s")
    emitter = Emitter(module, load(scope))
    if isinstance(check, ForEach):
        module.define(name, [scope], _Loops(module).whole(check, emitter))
        return _loop_check(check, module.link(name))
    module.define(name, [scope], _judge_object(check, emitter))
    return _object_check(check, module.link(name))


def _object_check(check: Matches | Deny, run: Callable[[Scope], Json]) -> CompiledCheck:
    def report(scope: Scope, passed: Json) -> Sequence[Finding]:
        subject = scope["object"]
        if isinstance(check, Matches) and subject is None:
            return ()
        if isinstance(check, Matches) and passed is SKIPPED:
            return (skip_of(check, scope, subject),)
        return (failure_of(check, scope, subject),)

    source = "deny" if isinstance(check, Deny) else "anyPattern" if check.numbered else "pattern"
    test = Program(run, source, trace=lambda scope: clues_of(check, scope, scope["object"]))
    return CompiledCheck(test, report, check.origin, has_fixed_words(check))


def _loop_check(check: ForEach, run: Callable[[Scope], Json]) -> CompiledCheck:
    def report(_scope: Scope, found: Json) -> Sequence[Finding]:
        if found is UNMATCHED:
            return ()
        inner = failure_of(found.check, found.scope, found.subject)
        return (Finding(Status.FAIL, "validation failure: " * found.depth + inner.message, inner.path),)

    def trace(scope: Scope) -> Sequence[Clue]:
        try:
            found = run(scope)
        except EvalError as error:
            return [Clue("foreach", f"error: {error}")]
        if not isinstance(found, _FailedElement):
            return [Clue("foreach", "every element passes" if found is True else "no element was checked")]
        return [
            Clue("element", brief(found.scope["element"])),
            *clues_of(found.check, found.scope, found.subject),
        ]

    return CompiledCheck(Program(run, "foreach", trace=trace), report, check.origin)


def _the_object(emitter: Emitter) -> ast.expr:
    return subscript(emitter.scope, ast.Constant("object"))


def _judge_object(check: Matches | Deny, emitter: Emitter) -> Block:
    module, out = emitter.module, Block()
    if isinstance(check, Deny):
        out.append(ast.Return(_judge(check, emitter, _the_object(emitter), out)))
        return out
    subject = held(module, _the_object(emitter), out)
    if check.slots:
        out.append(when(is_null(subject), [ast.Return(module.value(UNMATCHED))]))
    if len(check.alternatives) > 1:
        passed = held(module, _judge(check, emitter, subject, out), out)
        return [*out, ast.Return(ast.IfExp(is_null(passed), module.value(SKIPPED), passed))]
    slots = _emit_slots(check, emitter, out)
    return out + pattern_statements(module, check.alternatives[0], subject, slots, SKIPPED)


def _judge(check: Matches | Deny, emitter: Emitter, subject: ast.expr, out: Block) -> ast.expr:
    """True for a pass, False for a failure, None for a skip."""
    if isinstance(check, Deny):
        return negate(emit_comparisons(check.conditions, emitter, out))
    module, slots = emitter.module, _emit_slots(check, emitter, out)
    subject = held(module, subject, out)
    calls = [pattern_call(module, pattern, subject, slots) for pattern in check.alternatives]
    if len(calls) == 1:
        return calls[0]
    names = [module.fresh() for _ in calls]
    failed = any_of(*(compare(load(name), ast.Is, ast.Constant(False)) for name in names))
    tries = (ast.NamedExpr(store(name), call) for name, call in zip(names, calls, strict=True))
    return any_of(*tries, ast.IfExp(failed, ast.Constant(False), ast.Constant(None)))


def _emit_slots(check: Matches, emitter: Emitter, out: Block) -> ast.expr:
    values = [emitter.value(slot.tree, out) for slot in check.slots]
    filled = ast.Tuple(values, ast.Load())
    return held(emitter.module, filled, out) if values else filled


class _Loops:
    """The first failure ends the rule. An error waits for that, and counts if no element fails."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._applied = module.fresh()
        self._error = module.fresh()

    def whole(self, check: ForEach, emitter: Emitter) -> Block:
        out = [assign(self._applied, self._module.value(UNMATCHED)), assign(self._error, ast.Constant(None))]
        for each in check.loops:
            out += self._loop(each, emitter, _the_object(emitter))
        refuse = ast.Expr(self._module.call(_raise_for_loop, load(self._error)))
        return [*out, when(negate(is_null(load(self._error))), [refuse]), ast.Return(load(self._applied))]

    def _loop(self, checked: CheckLoop, emitter: Emitter, subject: ast.expr) -> Block:
        module, over, out = self._module, checked.over, Block()
        items, element, index, caught = (module.fresh() for _ in range(4))
        out.append(assign(items, emitter.value(over.items.tree, out)))
        out.append(
            when(
                negate(is_a(module, load(items), list)), [assign(items, ast.List([load(items)], ast.Load()))]
            )
        )
        local = dict.fromkeys(over.element_names, load(element))
        each: Block = [when(is_null(load(element)), [ast.Continue()])]
        reads = names_queried(checked)
        if reads is None or not reads.isdisjoint(over.index_names):
            local |= dict.fromkeys(over.index_names, load(index))
            out.append(assign(index, ast.Constant(-1)))
            each.insert(0, ast.AugAssign(store(index), ast.Add(), ast.Constant(1)))
        body = self._element(checked, emitter.inside_block(local).inside_block(), load(element), subject)
        hold = assign(self._error, any_of(load(self._error), module.call(str, load(caught))))
        each.append(ast.Try(body, [ast.ExceptHandler(module.value(EvalError), caught, [hold])], [], []))
        return [*out, emitter.charge_for(load(items)), loop(element, load(items), each)]

    def _element(self, checked: CheckLoop, emitter: Emitter, element: ast.expr, outer: ast.expr) -> Block:
        module, over, check, out = self._module, checked.over, checked.body, Block()
        if layers := compile_layers(over.bindings):
            scope = held(module, module.call(Scope.bind, emitter.whole_scope(), module.value(layers)), out)
            emitter = Emitter(module, scope, blocks=emitter.blocks)
        if over.preconditions:
            out.append(_passing_over(over, emitter))
        subject: ast.expr = ast.IfExp(is_a(module, element, dict), element, outer)
        if checked.element_scope is not None:
            subject = held(module, module.call(_as_subject, element), out) if checked.element_scope else outer
        if isinstance(check, ForEach):
            return out + [line for each in check.loops for line in self._loop(each, emitter, subject)]
        passed = held(module, _judge(check, emitter, subject, out), out)
        where = module.value(check), emitter.whole_scope(), subject, ast.Constant(over.depth + 1)
        failed = when(negate(is_null(passed)), [ast.Return(module.call(_FailedElement, *where))])
        return [*out, when(passed, [assign(self._applied, ast.Constant(True))], [failed])]


def _passing_over(over: Iteration, emitter: Emitter) -> ast.stmt:
    """Go on to the next element if this one fails the preconditions, or lacks a key that they read."""
    module, body = emitter.module, Block()
    admitted = emit_comparisons(over.preconditions, emitter.inside_block(), body)
    body.append(when(negate(admitted), [ast.Continue()]))
    lacks = module.call(
        lacks_key_of,
        module.value(over.preconditions),
        module.value(over.per_element_names),
        emitter.whole_scope(),
    )
    handler = ast.ExceptHandler(
        module.value(Unresolved), None, [when(lacks, [ast.Continue()], [ast.Raise()])]
    )
    return ast.Try(body, [handler], [], [])


def _as_subject(element: Json) -> Json:
    if not isinstance(element, dict):
        raise EvalError(f"elementScope is true, but the element is {describe_type(element)}, not an object")
    return element


def _raise_for_loop(problem: str) -> None:
    raise EvalError(f"validation failure: {problem}")
