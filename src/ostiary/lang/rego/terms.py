"""Lowers terms to steps: reading references, building values, calling, and matching patterns."""

import ast
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Protocol

from ostiary.codegen import nodes
from ostiary.codegen.module import Module
from ostiary.documents.fields import suggest
from ostiary.lang.rego import runtime, tree
from ostiary.lang.rego.builtins.registry import Builtin, builtin_named, builtins
from ostiary.lang.rego.catalog import CatalogEntry
from ostiary.lang.rego.names import ROOTS, pattern_variables
from ostiary.lang.rego.steps import LoopStep, Step
from ostiary.lang.rego.tree import Term, Var
from ostiary.lang.rego.values import UNDEFINED, make_set, same
from ostiary.model.errors import SourceError
from ostiary.model.values import Json

_ON_INTEGERS: dict[str, ast.cmpop | ast.operator] = {
    "lt": ast.Lt(),
    "lte": ast.LtE(),
    "gt": ast.Gt(),
    "gte": ast.GtE(),
    "plus": ast.Add(),
    "minus": ast.Sub(),
}


class Unsafe(Exception):
    """A variable is read before anything binds it. A later line may yet."""

    def __init__(self, variable: Var) -> None:
        self.variable = variable


class Linker(Protocol):
    """What lowering needs of the compiler."""

    module: Module
    root: CatalogEntry
    replaced_functions: set[tuple[str, ...]]
    data_paths: set[tuple[str | None, ...]]
    input_paths: set[tuple[str | None, ...]]

    def function_of(self, entry: CatalogEntry) -> str: ...


class TermLowering(ABC):
    def __init__(self, linker: Linker, text: str, query: str, bound: dict[str, ast.expr]) -> None:
        self.linker = linker
        self.module = linker.module
        self.text = text
        self.query: ast.expr = nodes.load(query)
        self.bound = bound  # each variable's value, as a name or a constant
        self.steps: list[Step] = []

    @abstractmethod
    def comprehension(self, term: tree.Comprehension) -> ast.expr: ...

    def error(self, problem: str, at: int) -> SourceError:
        return SourceError(problem, self.text, at)

    def value(self, term: Term) -> ast.expr:
        """Add the steps that compute a term, and return a name or a constant that holds it."""
        match term:
            case tree.Scalar():
                return self.module.value(term.value)
            case Var():
                if term.name not in self.bound:
                    raise Unsafe(term)
                return self.bound[term.name]
            case tree.Ref():
                return self._reference(term)
            case tree.Call():
                return self.call(term, self.values(term.arguments))
            case tree.Comprehension():
                return self.keep(self.comprehension(term))
        constant = _constant(term)
        return self.keep(self._collection(term)) if constant is UNDEFINED else self.module.value(constant)

    def values(self, terms: Sequence[Term]) -> list[ast.expr]:
        """One term may read a variable that a later one binds, as in `[key, labels[key]]`."""
        known: dict[int, ast.expr] = {}
        waiting: dict[int, Unsafe] = {}
        ready = list(range(len(terms)))
        while ready:
            for index in ready:
                size, bound = len(self.steps), dict(self.bound)
                waiting.pop(index, None)
                try:
                    known[index] = self.value(terms[index])
                except Unsafe as fault:
                    del self.steps[size:]
                    self.bound, waiting[index] = bound, fault
            ready = [index for index, fault in waiting.items() if fault.variable.name in self.bound]
        if waiting:
            raise waiting[min(waiting)]
        return [known[index] for index in range(len(terms))]

    def keep(self, expression: ast.expr) -> ast.expr:
        """Name a value, and go on only if it is defined."""
        name = self.module.fresh()
        self.steps.append(
            nodes.compare(nodes.walrus(name, expression), ast.IsNot, self.module.value(UNDEFINED))
        )
        return nodes.load(name)

    def is_pattern(self, term: Term) -> bool:
        return any(variable.name not in self.bound for variable in pattern_variables(term))

    def match(self, pattern: Term, value: ast.expr) -> None:
        """Bind a pattern's free variables to the parts of a value, and compare the rest."""
        if not self.is_pattern(pattern):
            self.steps.append(self.equal(self.value(pattern), value))
        elif isinstance(pattern, Var):
            self.bound[pattern.name] = value
        elif isinstance(pattern, tree.Array):
            value = self._sized(value, list, len(pattern.items))
            for index, item in enumerate(pattern.items):
                self.match(item, self.keep(nodes.subscript(value, ast.Constant(index))))
        elif isinstance(pattern, tree.Object):
            value = self._sized(value, dict, len(pattern.pairs))
            for key, item in pattern.pairs:
                self.match(item, self._item(value, self.value(key)))

    def iterate(self, key: Term | None, collection: ast.expr) -> ast.expr:
        """Loop over a collection, matching each key against a pattern. Returns the item."""
        name, item = self.module.fresh(), self.module.fresh()
        if key is None or (isinstance(key, Var) and key.name.startswith("_#")):
            self.steps.append(LoopStep((item,), self.module.call(runtime.items, self.query, collection)))
        else:
            self.steps.append(
                LoopStep((name, item), self.module.call(runtime.entries, self.query, collection))
            )
            self.match(key, nodes.load(name))
        return nodes.load(item)

    def equal(self, left: ast.expr, right: ast.expr) -> ast.expr:
        for known, other in ((left, right), (right, left)):
            if isinstance(known, ast.Constant) and isinstance(known.value, str):
                return nodes.compare(other, ast.Eq, known)
            if isinstance(known, ast.Constant) and isinstance(known.value, bool | None):
                return nodes.compare(self.named(other), ast.Is, known)
        return ast.IfExp(
            self.has_type(left, str), nodes.compare(left, ast.Eq, right), self.module.call(same, left, right)
        )

    def named(self, value: ast.expr) -> ast.expr:
        """CPython warns of `is` and subscripts on a literal."""
        return self.keep(value) if isinstance(value, ast.Constant) else value

    def has_type(self, value: ast.expr, *kinds: type) -> ast.expr:
        kind = nodes.attribute(value, "__class__")
        if len(kinds) == 1:
            return nodes.compare(kind, ast.Is, self.module.value(kinds[0]))
        return nodes.compare(kind, ast.In, self.module.value(kinds))

    def arity(self, call: tree.Call) -> int:
        if call.name == ("walk",):
            return 1
        callee = self._callee(call)
        return len(callee.types) if isinstance(callee, Builtin) else callee.arity or 0

    def call(self, call: tree.Call, arguments: list[ast.expr]) -> ast.expr:
        if len(arguments) != (arity := self.arity(call)):
            raise self.error(
                f"{'.'.join(call.name)} takes {arity} argument(s), not {len(arguments)}", call.at
            )
        if call.name == ("walk",):
            name = self.module.fresh()
            self.steps.append(LoopStep((name,), self.module.call(runtime.walk, self.query, *arguments)))
            return nodes.load(name)
        if call.name not in self.linker.replaced_functions:
            return self.keep(self.invocation(call, arguments))
        key = self.module.value(("function", *call.name))
        stand_in = nodes.call(nodes.subscript(self.query, key), self.query, *arguments)
        return self.keep(
            ast.IfExp(nodes.compare(key, ast.In, self.query), stand_in, self.invocation(call, arguments))
        )

    def invocation(self, call: tree.Call, arguments: list[ast.expr]) -> ast.expr:
        callee = self._callee(call)
        if isinstance(callee, CatalogEntry):
            return nodes.call(nodes.load(self.linker.function_of(callee)), self.query, *arguments)
        function: Callable[..., Json] = callee.function
        guards = [
            self.has_type(value, *kinds)
            for value, kinds in zip(arguments, callee.types, strict=True)
            if kinds
        ]
        if callee.takes_context:
            arguments = [nodes.attribute(self.query, "context"), *arguments]
        if direct := self._inlined(".".join(call.name), arguments):
            result = direct
        elif callee.is_cheap:
            result = self.module.call(function, *arguments)
        else:
            result = self.module.call(runtime.metered, self.query, self.module.value(function), *arguments)
        if guards:
            result = ast.IfExp(nodes.all_of(*guards), result, self.module.value(UNDEFINED))
        operator = _ON_INTEGERS.get(".".join(call.name))
        if operator is None:
            return result
        left, right = arguments
        native = (
            ast.Compare(left, [operator], [right])
            if isinstance(operator, ast.cmpop)
            else ast.BinOp(left, operator, right)
        )
        return ast.IfExp(nodes.all_of(self.has_type(left, int), self.has_type(right, int)), native, result)

    def _inlined(self, name: str, arguments: list[ast.expr]) -> ast.expr | None:
        """The commonest built-ins, as Python's own operations."""
        match name, arguments:
            case "count", [collection]:
                return self.module.call(len, collection)
            case "neq", [left, ast.Constant(str()) as right]:
                return nodes.compare(left, ast.NotEq, right)
            case "object.get", [fields, ast.Constant(str()) as key, default]:
                return nodes.method(fields, "get", key, default)
        return None

    def _callee(self, call: tree.Call) -> CatalogEntry | Builtin:
        name = ".".join(call.name)
        if call.name[0] == "data":
            entry, used = self.linker.root.descend(call.name[1:])
            if used == len(call.name) - 1 and entry.definitions:
                return entry
            # A rule may share its first name with a family of built-ins, as `object` does.
            endings = (".".join(call.name[start:]) for start in range(1, len(call.name) - 1))
            name = next(filter(builtin_named, endings), name)
        if builtin := builtin_named(name):
            return builtin
        if call.name[0] == "data":
            known = [each.name for each in self.linker.root.rules()]
            raise self.error(f"undefined function {name}{suggest(name, known)}", call.at)
        hint = suggest(name, builtins())
        raise self.error(f"the function {name} is not defined, or is not a supported built-in{hint}", call.at)

    def _collection(self, term: tree.Array | tree.Set | tree.Object) -> ast.expr:
        if isinstance(term, tree.Object):
            parts = self.values([part for pair in term.pairs for part in pair])
            names = {
                key.value
                for key in parts[::2]
                if isinstance(key, ast.Constant) and isinstance(key.value, str)
            }
            if len(names) == len(term.pairs):
                return ast.Dict(list(parts[::2]), parts[1::2])
            return self.module.call(runtime.make_object, *parts)
        items = ast.List(self.values(term.items), ast.Load())
        return items if isinstance(term, tree.Array) else self.module.call(make_set, items)

    def _sized(self, value: ast.expr, kind: type, size: int) -> ast.expr:
        value = self.named(value)
        self.steps += [
            self.has_type(value, kind),
            nodes.compare(self.module.call(len, value), ast.Eq, ast.Constant(size)),
        ]
        return value

    def _reference(self, reference: tree.Ref) -> ast.expr:
        head, path = reference.head, reference.path
        if isinstance(head, Var) and head.name in ROOTS:
            value, path = self._root(head, path)
        else:
            value = self.value(head)
        for step in path:
            value = (
                self.iterate(step, value) if self.is_pattern(step) else self._item(value, self.value(step))
            )
        return value

    def _root(self, root: Var, path: tuple[Term, ...]) -> tuple[ast.expr, tuple[Term, ...]]:
        """Read `input`, a rule or the base data. Returns the path that is left to follow."""
        if root.name == "data":
            names = tree.leading_names(path)
            entry, used = self.linker.root.descend(names)
            if entry.arity:
                raise self.error(f"{entry.name} is a function; call it", root.at)
            if used and (entry.definitions or used == len(names)):
                compute = nodes.load(self.linker.function_of(entry))
                value = self.module.call(
                    runtime.rule_value, self.query, self.module.value(entry.path), compute
                )
                return self.keep(value), path[used:]
        paths = self.linker.data_paths if root.name == "data" else self.linker.input_paths
        paths.add(tuple(next(iter(tree.leading_names((step,))), None) for step in path))
        return self.keep(nodes.subscript(self.query, ast.Constant(root.name))), path

    def _item(self, collection: ast.expr, key: ast.expr) -> ast.expr:
        general = self.module.call(runtime.item_at, collection, key)
        if not (isinstance(key, ast.Constant) and isinstance(key.value, str)):
            return self.keep(general)
        direct = nodes.method(collection, "get", key, self.module.value(UNDEFINED))
        return self.keep(ast.IfExp(self.has_type(collection, dict), direct, general))


def _constant(term: Term) -> Json:
    """The value of a term made only of literals, or UNDEFINED."""
    if isinstance(term, tree.Scalar):
        return term.value
    if isinstance(term, tree.Object):
        parts = [_constant(part) for pair in term.pairs for part in pair]
    elif isinstance(term, tree.Array | tree.Set):
        parts = [_constant(item) for item in term.items]
    else:
        return UNDEFINED
    if any(part is UNDEFINED for part in parts):
        return UNDEFINED
    if not isinstance(term, tree.Object):
        return parts if isinstance(term, tree.Array) else make_set(parts)
    return runtime.make_object(*parts)
