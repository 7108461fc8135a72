"""Generates the fast path of an expression.

The code assumes that nothing fails and that values have the types their use suggests. It may raise at
any point, and the expression is then evaluated exactly; it may never return a wrong value. So most type
checks are left to Python: only a dict survives `x["field"]` or `x.get(...)`.
"""

import ast
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, TypeAlias

from ostiary.codegen import nodes
from ostiary.codegen.module import Module
from ostiary.lang.cel import access, terms
from ostiary.lang.cel.calls import Calls
from ostiary.lang.cel.libraries.optionals import has_value
from ostiary.lang.cel.terms import KnownValue, MemberAccess, Term
from ostiary.lang.cel.values import ABSENT, Optional
from ostiary.lang.scope import Scope
from ostiary.model.values import Json

# The local that holds each path already read. Under `(path, dict)` it is known to be a map, and under
# `(path, ABSENT)` it was looked for, and is either its value or ABSENT.
_Known: TypeAlias = dict[Hashable, str]

_EMPTY: dict[str, Json] = {}
_MAX_BLOCKS = 16  # CPython refuses a function with 20 nested blocks


class _Test(NamedTuple):
    code: ast.expr
    if_true: _Known
    if_false: _Known


def generate(term: Term, exact: Callable[[Scope], Json]) -> Callable[[Scope], Json]:
    emitter = CelEmitter([term])
    return emitter.link(emitter.value(term), exact)


def can_generate(root: Term) -> bool:
    return root.blocks <= _MAX_BLOCKS and all(map(_may_be_optimistic, terms.walk(root)))


def _may_be_optimistic(term: Term) -> bool:
    if isinstance(term, terms.Apply):
        return all(each.repeatable for each in term.overloads)
    # Generated code computes a bound value even if nothing reads it, which a lookup would betray.
    return not isinstance(term, terms.Bind) or terms.is_pure(term.parts[0])


class CelEmitter:
    """Each method gives an expression, after adding to `statements` whatever must run before it.

    Code is emitted in the order in which it runs, so that `_known` is true of the point reached.
    """

    def __init__(self, roots: Sequence[Term]) -> None:
        self.statements: list[ast.stmt] = []
        self._module = Module("cel")
        self._scope = self._module.fresh("s")
        self._calls = Calls(self._module, self._scope)
        self._known: _Known = {}
        self._uses = Counter(_path_touched(term) for root in roots for term in terms.walk(root))

    def link(self, result: ast.expr, fallback: Callable[[Scope], Json]) -> Callable[[Scope], Json]:
        """Make the function that runs the statements and returns the result, or else the fallback's."""
        module, name = self._module, self._module.fresh("f")
        handler = ast.ExceptHandler(module.value(Exception), None, [ast.Pass()])
        attempt = ast.Try([*self.statements, ast.Return(result)], [handler], [], [])
        module.define(
            name, [self._scope], [attempt, ast.Return(module.call(fallback, nodes.load(self._scope)))]
        )
        return module.link(name)

    def value(self, term: Term) -> ast.expr:
        if term.path in self._known:
            return nodes.load(self._known[term.path])
        match term:
            case KnownValue():
                return self._module.value(term.value)
            case terms.Variable():
                return self._keep(
                    term.path, nodes.subscript(nodes.load(self._scope), ast.Constant(term.name))
                )
            case MemberAccess() if term.mode != "has":
                return self._access(term)
            case terms.Apply() if term.name != "!" and not _asks_for_value(term):
                return self._calls.apply(term, self._operands(term.parts))
            case terms.Conditional():
                return self._choose(self._test(term.parts[0]), term.parts[1], term.parts[2])
            case terms.OrElse():
                return self._or_else(term)
            case terms.LoopTerm():
                return self._loop(term)
            case terms.Bind():
                self._known[term.slot] = self._store(self.value(term.parts[0]))
                return self.value(term.parts[1])
        test = self._test(term)
        self._known = _common(test.if_true, test.if_false)
        return test.code

    def _test(self, term: Term) -> _Test:
        """Give code for a bool, with what is known on either outcome."""
        if isinstance(term, terms.Logic):
            return self._logic(term)
        if isinstance(term, MemberAccess) and term.mode == "has":
            return self._has(term)
        if isinstance(term, terms.Apply) and term.name == "!":
            code, if_true, if_false = self._test(term.parts[0])
            return _Test(nodes.negate(code), if_false, if_true)
        if isinstance(term, terms.Apply) and _asks_for_value(term):
            code = self._is_present(self._maybe(term.parts[0], ABSENT))
        else:
            code = self.value(term)
            if term.kind is not bool:
                code = self._calls.as_bool(code)
        return _Test(code, self._known, dict(self._known))

    def _logic(self, term: terms.Logic) -> _Test:
        join = nodes.any_of if term.decisive else nodes.all_of
        pending: list[ast.expr] = []
        decided: _Known | None = None
        for part in term.parts:
            if part.blocks and pending:
                result = self._store(join(*pending))
                outer, self.statements = self.statements, []
                test = self._test(part)
                body, self.statements = [*self.statements, nodes.assign(result, test.code)], outer
                undecided = nodes.negate(nodes.load(result)) if term.decisive else nodes.load(result)
                outer.append(nodes.when(undecided, body))
                pending = [nodes.load(result)]
            else:
                test = self._test(part)
                pending.append(test.code)
            stops, self._known = test[1:] if term.decisive else (test.if_false, test.if_true)
            decided = stops if decided is None else _common(decided, stops)
        assert decided is not None
        if term.decisive:
            return _Test(join(*pending), decided, self._known)
        return _Test(join(*pending), self._known, decided)

    def _choose(self, test: _Test, first: Term | ast.expr, second: Term) -> ast.expr:
        outer = self.statements
        arms = []
        for known, arm in ((test.if_true, first), (test.if_false, second)):
            self._known, self.statements = dict(known), []
            arms.append((self.statements, self.value(arm) if isinstance(arm, Term) else arm))
        self._known, self.statements = _common(test.if_true, test.if_false), outer
        if not any(statements for statements, _ in arms):
            return ast.IfExp(test.code, arms[0][1], arms[1][1])
        result = self._module.fresh()
        outer.append(nodes.when(test.code, *([*before, nodes.assign(result, code)] for before, code in arms)))
        return nodes.load(result)

    def _has(self, term: MemberAccess) -> _Test:
        container, field, path = term.parts[0], _field(term), _path_touched(term)
        if field is None:
            code = self._is_present(self._generic(access.find, term))
        elif path is not None and self._uses[path] > 1:
            if (path, ABSENT) in self._known:
                found = nodes.load(self._known[path, ABSENT])
            else:
                found = nodes.walrus(name := self._module.fresh(), self._get(container, field, ABSENT))
                self._known[path, ABSENT] = name
            return _Test(
                self._is_present(found), self._known | {path: self._known[path, ABSENT]}, self._known
            )
        elif (container.path, dict) in self._known:
            code = nodes.compare(ast.Constant(field), ast.In, self.value(container))
        else:
            code = self._is_present(self._get(container, field, ABSENT))
        return _Test(code, self._known, dict(self._known))

    def _access(self, term: MemberAccess) -> ast.expr:
        if term.kind is Optional:
            return self._module.call(access.optional, self._maybe(term, ABSENT))
        field = _field(term)
        if field is None:
            return self._calls.index(term, self._operands(term.parts))
        code = nodes.subscript(self.value(term.parts[0]), ast.Constant(field))
        self._note_map(term.parts[0])
        return self._keep(term.path, code)

    def _maybe(self, term: Term, default: Json) -> ast.expr:
        """Give an optional's value or the default, without making the optional where that can be helped."""
        if not isinstance(term, MemberAccess) or term.kind is not Optional:
            return self._module.call(access.unwrap, self.value(term), self._module.value(default))
        field = _field(term)
        if field is not None:
            return self._get(term.parts[0], field, default)
        found = self._generic(access.find, term)
        if default is ABSENT:
            return found
        first, again = self._calls.reusable(found)
        return ast.IfExp(self._is_present(first), again, self._module.value(default))

    def _get(self, container: Term, field: str, default: Json) -> ast.expr:
        if container.kind is Optional:
            code = self._maybe(container, _EMPTY)
        else:
            code = self.value(container)
            self._note_map(container)
        return nodes.method(code, "get", ast.Constant(field), self._module.value(default))

    def _or_else(self, term: terms.OrElse) -> ast.expr:
        source, default = term.parts
        if term.unwraps and isinstance(default, KnownValue):
            return self._maybe(source, default.value)
        first, again = self._calls.reusable(
            self._maybe(source, ABSENT) if term.unwraps else self.value(source)
        )
        if not term.unwraps:
            first = self._module.call(access.unwrap, first, self._module.value(ABSENT))
        return self._choose(_Test(self._is_present(first), self._known, self._known), again, default)

    def _loop(self, term: terms.LoopTerm) -> ast.expr:
        module = self._module
        items, result = self._store(self.value(term.parts[0])), module.fresh()
        names = [module.fresh("v") for _ in term.slots]
        outer, known = self.statements, self._known
        self.statements, self._known = [], known | dict(zip(term.slots, names, strict=True))
        start: ast.expr
        if isinstance(term, terms.Quantifier):
            start, code = ast.Constant(not term.decisive), self._test(term.parts[1]).code
            stop = [nodes.assign(result, ast.Constant(term.decisive)), ast.Break()]
            body = [*self.statements, nodes.when(code if term.decisive else nodes.negate(code), stop)]
        else:
            start, test = ast.List([], ast.Load()), self._test(term.parts[1])
            body, self.statements, self._known = self.statements, [], test.if_true
            append = nodes.method(nodes.load(result), "append", self.value(term.parts[2]))
            body.append(nodes.when(test.code, [*self.statements, ast.Expr(append)]))
        target = (
            nodes.store(names[0])
            if len(names) == 1
            else ast.Tuple(list(map(nodes.store, names)), ast.Store())
        )
        outer += nodes.assign(result, start), ast.For(target, self._calls.turns(term, items), body, [])
        self.statements, self._known = outer, known
        return nodes.load(result)

    def _operands(self, parts: Sequence[Term]) -> list[ast.expr]:
        last_with_statements = max((place for place, part in enumerate(parts) if part.blocks), default=0)
        operands = []
        for place, part in enumerate(parts):
            code = self.value(part)
            if place < last_with_statements and not isinstance(part, KnownValue):
                code = nodes.load(self._store(code))
            operands.append(code)
        return operands

    def _generic(self, function: Callable[..., Json], term: MemberAccess) -> ast.expr:
        return self._module.call(function, *self._operands(term.parts), ast.Constant(term.strict))

    def _is_present(self, code: ast.expr) -> ast.expr:
        return nodes.compare(code, ast.IsNot, self._module.value(ABSENT))

    def _store(self, code: ast.expr) -> str:
        name = self._module.fresh()
        self.statements.append(nodes.assign(name, code))
        return name

    def _keep(self, path: Hashable, code: ast.expr) -> ast.expr:
        """Hold a value in a local if the expression reads it again."""
        if path is None or self._uses[path] < 2:
            return code
        name = self._known[path] = self._module.fresh()
        return nodes.walrus(name, code)

    def _note_map(self, container: Term) -> None:
        if container.path in self._known:
            self._known[container.path, dict] = self._known[container.path]


def _field(term: MemberAccess) -> str | None:
    key = term.parts[1]
    return key.value if isinstance(key, KnownValue) and type(key.value) is str else None


def _path_touched(term: Term) -> Hashable:
    """The path that a term reads, or tests for."""
    if isinstance(term, MemberAccess) and term.mode == "has" and term.parts[0].path is not None:
        return None if term.parts[0].kind is Optional else (term.parts[0].path, _field(term))
    return term.path


def _asks_for_value(term: terms.Apply) -> bool:
    return term.overloads[0].function is has_value and term.parts[0].kind is Optional


def _common(left: _Known, right: _Known) -> _Known:
    return {path: name for path, name in left.items() if right.get(path) == name}
