"""Writes a tree as Python statements, which its callers place inside functions of their own."""

import ast
from collections.abc import Mapping
from functools import partial

from ostiary.codegen.module import Module
from ostiary.codegen.nodes import (
    Block,
    all_of,
    any_of,
    assign,
    attribute,
    compare,
    held,
    is_a,
    is_null,
    load,
    loop,
    method,
    negate,
    null,
    subscript,
    when,
)
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.functions.catalog import ALL_FUNCTIONS
from ostiary.lang.jmespath.interpreter import evaluate, expand, interpret, may_repeat
from ostiary.lang.jmespath.names import deleted_object, read_name
from ostiary.lang.jmespath.tree import Node
from ostiary.lang.jmespath.values import NUMBERS, Missing, QueryError, as_text, unresolved
from ostiary.lang.scope import Context, Scope
from ostiary.model.values import equal

_ORDERINGS: dict[str, type[ast.cmpop]] = {"lt": ast.Lt, "lte": ast.LtE, "gt": ast.Gt, "gte": ast.GtE}
_FREE_ITEMS = 8  # A loop this short costs less than charging for it.
_MAX_BLOCKS = 7  # Bounds what free loops can add up to, and keeps within CPython's limit on nesting.
_MAX_NODES = 1000  # CPython takes quadratic time to compile a function with very many variables.
_MAX_SELECTIONS = 4  # Each `[@, @]` doubles a value, and only the interpreter charges for that.


class Emitter:
    """Emits within one scope. `local` holds names that live in Python variables and not in the scope."""

    def __init__(
        self, module: Module, scope: ast.expr, local: Mapping[str, ast.expr] | None = None, blocks: int = 0
    ) -> None:
        self.module = module
        self.scope = scope
        self.local = local or {}
        self.blocks = blocks

    @property
    def context(self) -> ast.expr:
        return attribute(self.scope, "context")

    def inside_block(self, local: Mapping[str, ast.expr] | None = None) -> "Emitter":
        return Emitter(self.module, self.scope, {**self.local, **(local or {})}, self.blocks + 1)

    def whole_scope(self) -> ast.expr:
        """A Scope that has the local names too."""
        if not self.local:
            return self.scope
        names = ast.Dict([ast.Constant(name) for name in self.local], list(self.local.values()))
        return self.module.call(Scope.child, self.scope, names)

    def charge_for(self, items: ast.expr) -> ast.stmt:
        size = self.module.call(len, items)
        charge = ast.Expr(self.module.call(Context.charge, self.context, size))
        return when(compare(size, ast.Gt, ast.Constant(_FREE_ITEMS)), [charge])

    def value(self, node: Node, out: Block, current: ast.expr | None = None, keep: bool = False) -> ast.expr:
        """Emit a whole expression. With `keep` a missing key gives Missing, and otherwise null."""
        parts = list(tree.walk(node))
        too_large = len(parts) > _MAX_NODES or sum(map(may_repeat, parts)) > _MAX_SELECTIONS
        if too_large or self.blocks + _blocks_needed(node) > _MAX_BLOCKS:
            run = evaluate if keep else interpret
            return self._call(out, run, self.module.value(node), self.whole_scope(), current or null())
        return self._emit(node, current, out, keep)

    def _emit(self, node: Node, current: ast.expr | None, out: Block, keep: bool = False) -> ast.expr:
        """Append statements, and return a name or a constant."""
        module, here = self.module, current or null()
        match node:
            case tree.Literal(value):
                return module.value(value)
            case tree.Current():
                return here
            case tree.Name():
                return self._name(node, out, keep)
            case tree.Field() | tree.Index() | tree.Slice():
                return self._step(node, self._hold(here, out), out, keep, null())
            case tree.Chain():
                return self._chain(node, here, out, keep)
            case tree.Forgiving():
                return self._forgiving(node, here, out)
            case tree.Values(source):
                found = self._hold(self._emit(source, here, out), out)
                values = module.call(list, method(found, "values"))
                return self._hold(ast.IfExp(is_a(module, found, dict), values, null()), out)
            case tree.Project():
                return self._project(node, here, out)
            case tree.Or() | tree.And():
                return self._logical(node, here, out, keep and isinstance(node, tree.And))
            case tree.Not(operand):
                return self._hold(negate(self._truth(operand, self._emit(operand, here, out), out)), out)
            case tree.Compare():
                return self._hold(self._compare(node, here, out), out)
            case tree.ListOf() | tree.MapOf():
                return self._selection(node, here, out)
            case tree.Call():
                return self._function(node, here, out)
            case tree.Reference(body):
                return self._reference(body, out)
        return self._template(node, here, out, keep)

    def _template(self, node: Node, here: ast.expr, out: Block, keep: bool) -> ast.expr:
        module = self.module
        match node:
            case tree.Variable(expression, source):
                found = self._hold(self._emit(expression, None, out, keep=True), out)
                if _may_be_missing(expression):
                    refuse = ast.Expr(module.call(unresolved, found, ast.Constant(source)))
                    out.append(when(is_a(module, found, Missing), [refuse]))
                return found
            case tree.Text(parts):
                texts = [self._emit(part, None, out) for part in parts]
                texts = [
                    text if isinstance(part, tree.Literal) else module.call(as_text, self.context, text)
                    for part, text in zip(parts, texts, strict=True)
                ]
                return self._call(out, "".join, ast.Tuple(texts, ast.Load()))
            case tree.Expand(value):
                found = self._hold(self._emit(value, None, out), out)
                braced = all_of(is_a(module, found, str), compare(ast.Constant("{{"), ast.In, found))
                return self._hold(
                    ast.IfExp(braced, module.call(expand, self.whole_scope(), found), found), out
                )
            case tree.Evaluate() | tree.Let():
                run = evaluate if keep else interpret
                return self._call(out, run, module.value(node), self.whole_scope(), here)
        raise TypeError(f"cannot emit {node}")

    def _hold(self, value: ast.expr, out: Block) -> ast.expr:
        return held(self.module, value, out)

    def _call(self, out: Block, function: object, *arguments: ast.expr) -> ast.expr:
        return self._hold(ast.Call(self.module.value(function), list(arguments), []), out)

    def _settle(self, value: ast.expr, out: Block, keep: bool) -> ast.expr:
        return value if keep else self._hold(ast.IfExp(is_a(self.module, value, Missing), null(), value), out)

    def _name(self, node: tree.Name, out: Block, keep: bool) -> ast.expr:
        if node.name in self.local:
            return self.local[node.name]
        if node.name == "request":
            return self._hold(subscript(self.scope, ast.Constant("request")), out)
        if node.name != "request.object":
            scope = self.whole_scope() if node.name == "@" else self.scope
            return self._settle(self._call(out, read_name, scope, ast.Constant(node.name)), out, keep)
        name = self.module.fresh()
        out.append(
            assign(
                name, method(subscript(self.scope, ast.Constant("request")), "get", ast.Constant("object"))
            )
        )
        if node.or_old:
            out.append(
                when(is_null(load(name)), [assign(name, self.module.call(deleted_object, self.scope))])
            )
        return load(name)

    def _step(self, node: Node, here: ast.expr, out: Block, keep: bool, otherwise: ast.expr) -> ast.expr:
        """A key, an index or a slice of the current value, or `otherwise` if that is of another type."""
        module = self.module
        fits = is_a(module, here, dict if isinstance(node, tree.Field) else list)
        if isinstance(node, tree.Field):
            key = self._emit(node.key, None, out)
            missing = module.value(Missing(str(key.value))) if isinstance(key, ast.Constant) else None
            found = method(here, "get", key, *([missing or module.call(Missing, key)] if keep else []))
        elif isinstance(node, tree.Index):
            needed = ast.Constant(max(node.position, ~node.position))
            fits = all_of(fits, compare(module.call(len, here), ast.Gt, needed))
            found = subscript(here, ast.Constant(node.position))
        else:
            assert isinstance(node, tree.Slice)
            found = subscript(here, module.value(slice(node.start, node.stop, node.step)))
        return self._hold(ast.IfExp(fits, found, otherwise), out)

    def _chain(self, node: tree.Chain, here: ast.expr, out: Block, keep: bool) -> ast.expr:
        if node.piped:
            return self._emit(node.right, self._emit(node.left, here, out), out)
        if not _may_be_missing(node.left) or (not keep and _keeps_null(node.right)):
            return self._emit(node.right, self._emit(node.left, here, out), out, keep)
        left = self._hold(self._emit(node.left, here, out, keep=True), out)
        ended = is_a(self.module, left, Missing)
        if isinstance(node.right, tree.Field | tree.Index | tree.Slice):
            return self._step(node.right, left, out, keep, ast.IfExp(ended, left, null()) if keep else null())
        result, rest = self.module.fresh(), Block()
        rest.append(assign(result, self._emit(node.right, left, rest, keep)))
        out.append(when(ended, [assign(result, left if keep else null())], rest))
        return load(result)

    def _forgiving(self, node: tree.Forgiving, here: ast.expr, out: Block) -> ast.expr:
        if not _may_raise(node.source):
            return self._emit(node.source, here, out)
        result, body = self.module.fresh(), Block()
        body.append(assign(result, self._emit(node.source, here, body)))
        handler = ast.ExceptHandler(self.module.value(QueryError), None, [assign(result, null())])
        out.append(ast.Try(body, [handler], [], []))
        return load(result)

    def _project(self, node: tree.Project, here: ast.expr, out: Block) -> ast.expr:
        module = self.module
        result = module.fresh()
        flattening = isinstance(node.source, tree.Flatten)
        origin = node.source.source if isinstance(node.source, tree.Flatten) else node.source
        source = self._hold(self._emit(origin, here, out), out)

        def visit(item: ast.expr) -> Block:
            body, kept = Block(), Block()
            value = self._hold(self._emit(node.each, item, kept), kept)
            kept.append(when(negate(is_null(value)), [ast.Expr(method(load(result), "append", value))]))
            if node.condition is None:
                return kept
            passes = self._truth(node.condition, self._emit(node.condition, item, body), body)
            return [*body, when(passes, kept)]

        item = module.fresh()
        if flattening:
            inner, nested = module.fresh(), [self.charge_for(load(item))]
            each = loop(inner, load(item), visit(load(inner)))
            if node.each == tree.Current():
                body = [when(is_a(module, load(item), list), [*nested, each], visit(load(item)))]
            else:  # Written twice, nested projections would double the code at each level.
                single = [assign(item, ast.Tuple([load(item)], ast.Load()))]
                body = [when(is_a(module, load(item), list), nested, single), each]
        else:
            body = visit(load(item))
        projected = [
            assign(result, ast.List([], ast.Load())),
            self.charge_for(source),
            loop(item, source, body),
        ]
        out.append(when(is_a(module, source, list), projected, [assign(result, null())]))
        return load(result)

    def _truth(self, node: Node, value: ast.expr, out: Block) -> ast.expr:
        if isinstance(node, tree.Compare | tree.Not | tree.Project):
            return value
        value = self._hold(value, out)
        return any_of(value, self._is_number(value))  # Zero is true.

    def _is_number(self, value: ast.expr) -> ast.expr:
        return compare(attribute(value, "__class__"), ast.In, self.module.value(NUMBERS))

    def _logical(self, node: tree.Or | tree.And, here: ast.expr, out: Block, keep: bool) -> ast.expr:
        result, rest = self.module.fresh(), Block()
        out.append(assign(result, self._emit(node.left, here, out)))
        true = self._truth(node.left, load(result), out)
        rest.append(assign(result, self._emit(node.right, here, rest, keep)))
        out.append(when(negate(true) if isinstance(node, tree.Or) else true, rest))
        return load(result)

    def _compare(self, node: tree.Compare, here: ast.expr, out: Block) -> ast.expr:
        left, right = self._hold(self._emit(node.left, here, out), out), self._emit(node.right, here, out)
        if node.operator in _ORDERINGS:
            right = self._hold(right, out)
            numbers = all_of(self._is_number(left), self._is_number(right))
            return ast.IfExp(numbers, compare(left, _ORDERINGS[node.operator], right), null())
        if isinstance(right, ast.Constant) and isinstance(right.value, str | bool | None):
            same = compare(left, ast.Eq if isinstance(right.value, str) else ast.Is, right)
        else:
            same = self.module.call(equal, left, right)
        return same if node.operator == "eq" else negate(same)

    def _selection(self, node: tree.ListOf | tree.MapOf, here: ast.expr, out: Block) -> ast.expr:
        result, body = self.module.fresh(), Block()
        if isinstance(node, tree.ListOf):
            body.append(
                assign(result, ast.List([self._emit(item, here, body) for item in node.items], ast.Load()))
            )
        else:
            keys: list[ast.expr | None] = [self._emit(key, None, body) for key in node.keys]
            body.append(
                assign(result, ast.Dict(keys, [self._emit(item, here, body) for item in node.values]))
            )
        out += (
            [when(is_null(self._hold(here, out)), [assign(result, null())], body)] if node.guarded else body
        )
        return load(result)

    def _function(self, node: tree.Call, here: ast.expr, out: Block) -> ast.expr:
        module, function = self.module, ALL_FUNCTIONS[node.name]
        arguments = [self._emit(argument, here, out) for argument in node.arguments]
        checks = []
        for position, argument in enumerate(arguments):
            kinds = function.accepts(position)
            if not (isinstance(argument, ast.Constant) and type(argument.value) in kinds):
                checks.append(compare(attribute(argument, "__class__"), ast.In, module.value(kinds)))
        called = module.call(function.run, *([self.context] if function.contextual else []), *arguments)
        if checks:
            refused = module.call(function.call, self.context, ast.List(arguments, ast.Load()))
            called = ast.IfExp(all_of(*checks), called, refused)
        return self._hold(called, out)

    def _reference(self, body: Node, out: Block) -> ast.expr:
        module = self.module
        name, scope, item, statements = module.fresh("f"), module.fresh("s"), module.fresh(), Block()
        statements.append(ast.Return(Emitter(module, load(scope))._emit(body, load(item), statements)))
        module.define(name, [scope, item], statements)
        return self._call(out, partial, load(name), self.scope)


def _may_be_missing(node: Node) -> bool:
    match node:
        case tree.Name(name):
            return name not in ("request", "request.object", "@")
        case tree.Chain(left, right, piped):
            return not piped and (_may_be_missing(right) or _may_be_missing(left))
        case tree.And(_, right):
            return _may_be_missing(right)
    return isinstance(node, tree.Field | tree.Evaluate | tree.Let)


def _keeps_null(node: Node) -> bool:
    """Tell whether null in gives null out, and nothing else happens."""
    match node:
        case tree.Chain(left, right):
            return _keeps_null(left) and _keeps_null(right)
        case tree.Flatten(source) | tree.Values(source) | tree.Forgiving(source) | tree.Project(source):
            return _keeps_null(source)
        case tree.ListOf() | tree.MapOf():
            return node.guarded
    return isinstance(node, tree.Current | tree.Field | tree.Index | tree.Slice)


def _may_raise(node: Node) -> bool:
    return any(isinstance(part, tree.Call | tree.Evaluate | tree.Text) for part in tree.walk(node))


def _blocks_needed(node: Node) -> int:
    if isinstance(node, tree.Project):
        inner = max(_blocks_needed(node.each), _blocks_needed(node.condition or tree.Current()))
        return max(_blocks_needed(node.source), inner + 1 + isinstance(node.source, tree.Flatten))
    own = isinstance(node, tree.Reference) or (isinstance(node, tree.Forgiving) and _may_raise(node.source))
    return own + max(map(_blocks_needed, tree.children(node)), default=0)
