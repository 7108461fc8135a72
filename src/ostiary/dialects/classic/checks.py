"""Compiles `pattern`, `anyPattern`, `deny` and `foreach` into one function per rule.

The function gives True, or just enough to say what failed; wording that is left to the slow path.
"""

import ast
from collections.abc import Sequence

from ostiary.backends.python.compiled import SKIPPED, UNMATCHED, Failed
from ostiary.backends.python.compiled import CompiledCheck as Check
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
from ostiary.dialects.classic.conditions import Conditions, read_conditions
from ostiary.dialects.classic.context import read_context
from ostiary.dialects.classic.expressions import Message, expressions_in, read_query
from ostiary.dialects.classic.judgements import Denial, Judgement, Patterns, read_judgement
from ostiary.dialects.classic.loops import LOOP_KEYS, element_names
from ostiary.documents.fields import Field
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.emitter import Emitter
from ostiary.lang.jmespath.values import Unresolved, brief
from ostiary.lang.pattern.compiler import pattern_call, pattern_statements
from ostiary.lang.program import Clue, Program
from ostiary.lang.scope import Scope, layer
from ostiary.model.errors import EvalError
from ostiary.model.result import Finding, Status
from ostiary.model.values import Json, describe_type

FORMS = ("pattern", "anyPattern", "deny", "foreach")


class _Failure(Failed, frozen=True):
    """The element of a loop that failed."""

    judgement: Judgement
    scope: Scope
    subject: Json
    depth: int


def only_form(field: Field, forms: Sequence[str]) -> str:
    given = [form for form in forms if field[form] and (form == "deny" or field[form].value not in ("", []))]
    if len(given) != 1:
        found = f", not {' and '.join(given)}" if given else ""
        raise field.error(f"needs exactly one of {', '.join(forms)}{found}")
    return given[0]


def compile_check(rule: str, validate: Field, form: str) -> Check:
    message = Message.read(validate["message"])
    reads = tree.names_read(*(node for _, node in expressions_in(validate)))
    module = Module("validate")
    name, scope = module.fresh("f"), module.fresh("s")
    emitter = Emitter(module, load(scope))
    if form == "foreach":
        module.define(name, [scope], _Loops(module).whole(validate["foreach"], emitter))
        return _loop_check(rule, message, Program(module.link(name), "foreach", reads), validate)
    judgement = read_judgement(validate, form, "request.object")
    module.define(name, [scope], _judge_object(judgement, emitter))

    def report(scope: Scope, passed: Json) -> Sequence[Finding]:
        subject = scope["object"]
        if isinstance(judgement, Patterns) and subject is None:
            return ()
        if isinstance(judgement, Patterns) and passed is SKIPPED:
            return (judgement.skip(rule, scope, subject),)
        return (judgement.failure(rule, message, scope, subject),)

    test = Program(module.link(name), form, reads, lambda scope: judgement.clues(scope, scope["object"]))
    return Check(test, report, validate[form].origin)


def _loop_check(rule: str, message: Message, test: Program, validate: Field) -> Check:
    def report(_scope: Scope, found: Json) -> Sequence[Finding]:
        if found is UNMATCHED:
            return ()
        inner = found.judgement.failure(rule, message, found.scope, found.subject)
        return (Finding(Status.FAIL, "validation failure: " * found.depth + inner.message, inner.path),)

    def trace(scope: Scope) -> Sequence[Clue]:
        try:
            found = test.run(scope)
        except EvalError as error:
            return [Clue("foreach", f"error: {error}")]
        if not isinstance(found, _Failure):
            return [Clue("foreach", "every element passes" if found is True else "no element was checked")]
        return [
            Clue("element", brief(found.scope["element"])),
            *found.judgement.clues(found.scope, found.subject),
        ]

    return Check(Program(test.run, test.source, test.reads, trace), report, validate["foreach"].origin)


def _the_object(emitter: Emitter) -> ast.expr:
    return subscript(emitter.scope, ast.Constant("object"))


def _judge_object(judgement: Judgement, emitter: Emitter) -> Block:
    module, out = emitter.module, Block()
    if isinstance(judgement, Denial):
        out.append(ast.Return(_judge(judgement, emitter, _the_object(emitter), out)))
        return out
    subject = held(module, _the_object(emitter), out)
    if judgement.slots:
        out.append(when(is_null(subject), [ast.Return(module.value(UNMATCHED))]))
    if len(judgement.alternatives) > 1:
        passed = held(module, _judge(judgement, emitter, subject, out), out)
        return [*out, ast.Return(ast.IfExp(is_null(passed), module.value(SKIPPED), passed))]
    slots = judgement.emit_slots(emitter, out)
    return out + pattern_statements(module, judgement.alternatives[0], subject, slots, SKIPPED)


def _judge(judgement: Judgement, emitter: Emitter, subject: ast.expr, out: Block) -> ast.expr:
    """True for a pass, False for a failure, None for a skip."""
    if isinstance(judgement, Denial):
        return negate(judgement.conditions.emit(emitter, out))
    module, slots = emitter.module, judgement.emit_slots(emitter, out)
    subject = held(module, subject, out)
    calls = [pattern_call(module, pattern, subject, slots) for pattern in judgement.alternatives]
    if len(calls) == 1:
        return calls[0]
    names = [module.fresh() for _ in calls]
    failed = any_of(*(compare(load(name), ast.Is, ast.Constant(False)) for name in names))
    tries = (ast.NamedExpr(store(name), call) for name, call in zip(names, calls, strict=True))
    return any_of(*tries, ast.IfExp(failed, ast.Constant(False), ast.Constant(None)))


class _Loops:
    """The first failure ends the rule. An error waits for that, and counts if no element fails."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._applied = module.fresh()
        self._error = module.fresh()

    def whole(self, field: Field, emitter: Emitter) -> Block:
        out = [assign(self._applied, self._module.value(UNMATCHED)), assign(self._error, ast.Constant(None))]
        for item in field:
            out += self._loop(item, emitter, _the_object(emitter), 0)
        refuse = ast.Expr(self._module.call(_raise_for_loop, load(self._error)))
        return [*out, when(negate(is_null(load(self._error))), [refuse]), ast.Return(load(self._applied))]

    def _loop(self, field: Field, emitter: Emitter, subject: ast.expr, depth: int) -> Block:
        field.only(*LOOP_KEYS, "elementScope", *FORMS)
        module, out = self._module, Block()
        items, element, index, caught = (module.fresh() for _ in range(4))
        out.append(assign(items, emitter.value(read_query(field["list"]), out)))
        out.append(
            when(
                negate(is_a(module, load(items), list)), [assign(items, ast.List([load(items)], ast.Load()))]
            )
        )
        of_element, of_index = element_names(field, depth)
        local = dict.fromkeys(of_element, load(element))
        each: Block = [when(is_null(load(element)), [ast.Continue()])]
        reads = tree.names_read(*(node for _, node in expressions_in(field)))
        if reads is None or not reads.isdisjoint(of_index):
            local |= dict.fromkeys(of_index, load(index))
            out.append(assign(index, ast.Constant(-1)))
            each.insert(0, ast.AugAssign(store(index), ast.Add(), ast.Constant(1)))
        body = self._element(field, emitter.inside_block(local).inside_block(), load(element), subject, depth)
        hold = assign(self._error, any_of(load(self._error), module.call(str, load(caught))))
        each.append(ast.Try(body, [ast.ExceptHandler(module.value(EvalError), caught, [hold])], [], []))
        return [*out, emitter.charge_for(load(items)), loop(element, load(items), each)]

    def _element(
        self, field: Field, emitter: Emitter, element: ast.expr, outer: ast.expr, depth: int
    ) -> Block:
        module, out = self._module, Block()
        if layers := layer(read_context(field["context"])):
            scope = held(module, module.call(Scope.bind, emitter.whole_scope(), module.value(layers)), out)
            emitter = Emitter(module, scope, blocks=emitter.blocks)
        if preconditions := read_conditions(field["preconditions"]):
            own = [entry["name"].text() for entry in field["context"]]
            own += [name for level in range(depth + 1) for name in element_names(field, level)[0]]
            out.append(_passing_over(preconditions, frozenset(own), emitter))
        subject: ast.expr = ast.IfExp(is_a(module, element, dict), element, outer)
        if field["elementScope"]:
            subject = (
                held(module, module.call(_as_subject, element), out)
                if field["elementScope"].flag()
                else outer
            )
        form = only_form(field, FORMS)
        if form == "foreach":
            return out + [
                line for item in field[form] for line in self._loop(item, emitter, subject, depth + 1)
            ]
        judgement = read_judgement(
            field, form, "element" if field["elementScope"].flag(True) else "request.object"
        )
        passed = held(module, _judge(judgement, emitter, subject, out), out)
        where = module.value(judgement), emitter.whole_scope(), subject, ast.Constant(depth + 1)
        failed = when(negate(is_null(passed)), [ast.Return(module.call(_Failure, *where))])
        return [*out, when(passed, [assign(self._applied, ast.Constant(True))], [failed])]


def _passing_over(preconditions: Conditions, of_element: frozenset[str], emitter: Emitter) -> ast.stmt:
    """Go on to the next element if this one fails the preconditions, or lacks a key that they read."""
    module, body = emitter.module, Block()
    body.append(when(negate(preconditions.emit(emitter.inside_block(), body)), [ast.Continue()]))
    lacks = module.call(preconditions.lacks_key_of, module.value(of_element), emitter.whole_scope())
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
