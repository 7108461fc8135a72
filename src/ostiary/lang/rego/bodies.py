"""Lowers a body's lines to steps, in an order in which each variable is bound before it is read."""

import ast
from collections.abc import Callable, Sequence
from functools import partial

from ostiary.codegen import nodes
from ostiary.lang.rego import runtime, tree
from ostiary.lang.rego.builtins.registry import builtin_named
from ostiary.lang.rego.names import ROOTS
from ostiary.lang.rego.steps import MAX_LOOPS, LoopStep, for_each_solution, loops_in
from ostiary.lang.rego.terms import TermLowering, Unsafe
from ostiary.lang.rego.tree import Body, Literal, Term, Var
from ostiary.lang.rego.values import RegoSet

QUERY = "_q0"


class BodyLowering(TermLowering):
    enclosing: frozenset[str] = frozenset()  # the variables of this body and those around it

    def body(self, body: Body) -> None:
        self.enclosing |= {variable.name for variable in tree.variables(body, closures=False)}
        self._in_safe_order([partial(self._literal, literal) for literal in body])

    def solutions(self, action: Sequence[ast.stmt], at: int) -> list[ast.stmt]:
        if loops_in(self.steps) > MAX_LOOPS:
            raise self.error(f"this body iterates in over {MAX_LOOPS} places; move some into a rule", at)
        return for_each_solution(self.steps, action)

    def comprehension(self, term: tree.Comprehension) -> ast.expr:
        inner, define = self._closure(term)
        inner.body(term.body)
        head = inner.values(term.head)
        name = self.module.fresh()
        built = nodes.load(name)
        if term.kind == "array":
            empty, add = self.module.call(list), nodes.method(built, "append", *head)
        elif term.kind == "set":
            empty, add = self.module.call(RegoSet), self.module.call(runtime.include, built, *head)
        else:
            empty, add = self.module.call(dict), self.module.call(runtime.put, built, *head)
        return define(
            [nodes.assign(name, empty), *inner.solutions([ast.Expr(add)], term.at), ast.Return(built)]
        )

    def _in_safe_order(self, lowerings: list[Callable[[], None]]) -> None:
        """Keep the written order, but put off whatever reads a variable that is not bound yet."""
        while lowerings:
            put_off, first_fault = [], None
            for lower in lowerings:
                size, bound, query = len(self.steps), dict(self.bound), self.query
                try:
                    lower()
                except Unsafe as fault:
                    del self.steps[size:]
                    self.bound, self.query = bound, query
                    put_off.append(lower)
                    first_fault = first_fault or fault
            if first_fault and len(put_off) == len(lowerings):
                raise first_fault
            lowerings = put_off

    def _literal(self, literal: Literal) -> None:
        outer = replaced = self.query
        for target, value in literal.replacements:
            replaced = self._replacing(replaced, target, value)
        self.query = replaced
        match expression := literal.expression:
            case tree.Declare():
                pass
            case tree.Iterate():
                self.match(expression.value, self.iterate(expression.key, self.value(expression.domain)))
            case tree.Every():
                self._every(expression)
            case _ if literal.negated:
                self._negation(expression)
            case _:
                self._test(expression)
        self.query = outer

    def _test(self, expression: Term | tree.Unify) -> None:
        match expression:
            case tree.Unify(_, left, right, declares):
                if declares:
                    self.match(left, self.value(right))
                else:
                    self._unify(left, right)
            case tree.Call(_, ("equal",), (left, right)):
                self.steps.append(self.equal(*self.values((left, right))))
            case tree.Call(_, ("print",), _):
                pass  # A review has no console to print to.
            case tree.Call(_, _, arguments) if len(arguments) == self.arity(expression) + 1:
                self.match(arguments[-1], self.call(expression, self.values(arguments[:-1])))
            case _:
                self.steps.append(
                    nodes.compare(self.named(self.value(expression)), ast.IsNot, ast.Constant(False))
                )

    def _unify(self, left: Term, right: Term) -> None:
        if self.is_pattern(left) and self.is_pattern(right) and (pairs := _parts(left, right)) is not None:
            self._in_safe_order([partial(self._unify, *pair) for pair in pairs])
        elif self.is_pattern(left):
            self.match(left, self.value(right))
        elif self.is_pattern(right):
            self.match(right, self.value(left))
        else:
            self.steps.append(self.equal(*self.values((left, right))))

    def _negation(self, expression: Term | tree.Unify) -> None:
        """As in OPA, arguments are computed outside the `not`: if one is undefined, so is the line."""
        match expression:
            case tree.Unify(at, left, right) | tree.Call(at, ("equal",), (left, right)):
                expression = tree.Call(at, ("equal",), (self._operand(left), self._operand(right)))
            case tree.Call(at, name, arguments):
                expression = tree.Call(at, name, tuple(map(self._computed, arguments)))
            case _:
                expression = self._operand(expression)
        for variable in tree.variables(expression, closures=False):
            if variable.name not in self.bound and variable.name not in ROOTS:
                raise Unsafe(variable)
        outer, self.steps = self.steps, []
        try:
            self._test(expression)
            tests = [step for step in self.steps if not isinstance(step, LoopStep)]
            if len(tests) != len(self.steps):  # `walk` iterates, so the test is whether it finds anything.
                at = expression.at
                found = tree.Comprehension(at, "array", (tree.Scalar(at, True),), (Literal(at, expression),))
                tests = [self.comprehension(found)]
        finally:
            self.steps = outer
        self.steps.append(nodes.negate(nodes.all_of(*tests)) if tests else ast.Constant(False))

    def _operand(self, term: Term) -> Term:
        if not isinstance(term, tree.Ref):
            return self._computed(term)
        head = term.head if isinstance(term.head, Var) else self._computed(term.head)
        return tree.Ref(term.at, head, tuple(map(self._computed, term.path)))

    def _computed(self, term: Term) -> Term:
        if isinstance(term, tree.Scalar):
            return term
        variable = Var(term.at, f"#{self.module.fresh()}")
        self.bound[variable.name] = self.value(term)
        return variable

    def _every(self, every: tree.Every) -> None:
        domain = self.value(every.domain)
        self.steps.append(self.has_type(domain, list, dict, RegoSet))
        key, item = self.module.fresh(), self.module.fresh()
        inner, define = self._closure((every.key, every.value, every.body), key, item)
        for pattern, name in ((every.key, key), (every.value, item)):
            if pattern is not None:
                inner.match(pattern, nodes.load(name))
                inner.enclosing |= inner.bound.keys()
        inner.body(every.body)
        holds = define(
            [*inner.solutions([ast.Return(ast.Constant(True))], every.at), ast.Return(ast.Constant(False))]
        )
        target = ast.Tuple([nodes.store(key), nodes.store(item)], ast.Store())
        each = ast.comprehension(target, self.module.call(runtime.entries, self.query, domain), [], 0)
        self.steps.append(self.module.call(all, ast.GeneratorExp(holds, [each])))

    def _closure(
        self, node: object, *extra: str
    ) -> tuple["BodyLowering", Callable[[list[ast.stmt]], ast.expr]]:
        """Start a nested body. The returned function defines it, and gives a call to it."""
        shared = {}
        for variable in tree.variables(node, closures=True):
            if variable.name in self.bound:
                shared[variable.name] = self.module.fresh()
            elif variable.name in self.enclosing and variable.name not in ROOTS:
                raise Unsafe(variable)
        inner = BodyLowering(
            self.linker, self.text, QUERY, {name: nodes.load(each) for name, each in shared.items()}
        )
        inner.enclosing = self.enclosing

        def define(statements: list[ast.stmt]) -> ast.expr:
            name = self.module.fresh("f")
            self.module.define(name, (QUERY, *shared.values(), *extra), statements)
            arguments = [*(self.bound[variable] for variable in shared), *map(nodes.load, extra)]
            return nodes.call(nodes.load(name), self.query, *arguments)

        return inner, define

    def _replacing(self, query: ast.expr, target: Term, value: Term) -> ast.expr:
        path = tree.constant_path(target)
        if path is None:
            raise self.error("`with` needs a constant path under input or data, or a function", target.at)
        entry, used = self.linker.root.descend(path[1:] if path[0] == "data" else ())
        if path[0] not in ROOTS or entry.arity:
            stand_in = self._stand_in(tree.Call(target.at, path, ()), value)
            return self._query_with(runtime.replacing, query, (("function", *path), ()), stand_in)
        if path[0] == "input":
            return self._query_with(runtime.replacing, query, ("input", path[1:]), self.value(value))
        is_whole = used == len(path) - 1
        if entry.definitions and not is_whole:
            raise self.error(f"`with` cannot replace a part of the rule {entry.name}", target.at)
        if is_whole and not entry.definitions:
            self.linker.function_of(entry)  # As in OPA, to replace a package from within it is recursion.
        hidden = tuple(each.path for each in entry.documents()) if is_whole else ()
        return self._query_with(runtime.replacing_data, query, (path[1:], hidden), self.value(value))

    def _query_with(
        self, replace: Callable[..., object], query: ast.expr, constants: tuple[object, ...], value: ast.expr
    ) -> ast.expr:
        return self.keep(self.module.call(replace, query, *map(self.module.value, constants), value))

    def _stand_in(self, replaced: tree.Call, value: Term) -> ast.expr:
        """A function to call in another's place: the one named, or one that returns the value."""
        path = tree.constant_path(value) or ("",)
        is_builtin = path[0] not in self.bound and builtin_named(".".join(path)) is not None
        if not is_builtin and not (path[0] == "data" and self.linker.root.descend(path[1:])[0].arity):
            self.arity(replaced)
            return self.module.call(_returning, self.value(value))
        parameters = [self.module.fresh() for _ in range(self.arity(replaced))]
        call = tree.Call(value.at, path, ())
        if self.arity(call) != len(parameters):
            raise self.error("a function can only be replaced by one with as many arguments", value.at)
        inner = BodyLowering(self.linker, self.text, QUERY, {})
        original = self.module.call(
            runtime.restoring, inner.query, self.module.value(("function", *replaced.name))
        )
        result = inner.invocation(call, [nodes.load(name) for name in parameters])
        name = self.module.fresh("f")
        self.module.define(name, (QUERY, *parameters), [nodes.assign(QUERY, original), ast.Return(result)])
        return nodes.load(name)


def _returning(value: object) -> Callable[..., object]:
    return lambda *_: value


def _parts(left: Term, right: Term) -> list[tuple[Term, Term]] | None:
    """Pair up the parts of two patterns of one shape."""
    if isinstance(left, tree.Array) and isinstance(right, tree.Array) and len(left.items) == len(right.items):
        return list(zip(left.items, right.items, strict=True))
    if (
        isinstance(left, tree.Object)
        and isinstance(right, tree.Object)
        and len(left.pairs) == len(right.pairs)
    ):
        values = {key.value: value for key, value in right.pairs if isinstance(key, tree.Scalar)}
        pairs = [
            (value, values[key.value])
            for key, value in left.pairs
            if isinstance(key, tree.Scalar) and key.value in values
        ]
        return pairs if len(pairs) == len(left.pairs) else None
    return None
