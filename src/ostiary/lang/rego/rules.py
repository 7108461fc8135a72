"""Generates one Python function for each rule, from all of its definitions."""

import ast
from collections.abc import Callable, Iterator

from ostiary.codegen import nodes
from ostiary.codegen.module import Module
from ostiary.lang.rego import runtime, tree
from ostiary.lang.rego.bodies import QUERY, BodyLowering
from ostiary.lang.rego.catalog import CatalogEntry
from ostiary.lang.rego.names import written_name
from ostiary.lang.rego.terms import Unsafe
from ostiary.lang.rego.tree import Branch, Definition, Source
from ostiary.lang.rego.values import UNDEFINED, RegoSet
from ostiary.model.errors import BudgetExceeded, SourceError

# Given a solution's keys and value, what to do with it.
_Action = Callable[[list[ast.expr], ast.expr], ast.stmt]


class RuleLinker:
    def __init__(self, root: CatalogEntry) -> None:
        self.module = Module("rego")
        self.root = root
        self.data_paths: set[tuple[str | None, ...]] = set()
        self.input_paths: set[tuple[str | None, ...]] = set()
        self.replaced_functions = {
            path
            for entry in root.rules()
            for definition, _ in entry.definitions
            for path in _replaced(definition)
        }
        self._names: dict[CatalogEntry, str] = {}
        self._open: list[CatalogEntry] = []

    def function_of(self, entry: CatalogEntry) -> str:
        """Generate a rule's function, or a package's, if need be, and return its name."""
        if entry in self._open:
            cycle = " -> ".join(each.name for each in (*self._open[self._open.index(entry) :], entry))
            definition, source = next(self._open[-1].rules()).definitions[0]
            raise SourceError(f"rule {entry.name} is recursive: {cycle}", source.text, definition.at)
        if entry not in self._names:
            self._open.append(entry)
            name = self.module.fresh("r")
            parameters = [self.module.fresh("p") for _ in range(entry.arity or 0)]
            self.module.define(
                name, (QUERY, *parameters), [*self._charge(entry), *self._statements(entry, parameters)]
            )
            self._names[self._open.pop()] = name
        return self._names[entry]

    def _charge(self, entry: CatalogEntry) -> list[ast.stmt]:
        lines = sum(
            len(branch.body) + 1 for definition, _ in entry.definitions for branch in definition.branches
        )
        context = nodes.attribute(nodes.load(QUERY), "context")
        spent = nodes.compare(nodes.attribute(context, "budget"), ast.Lt, ast.Constant(0))
        return [
            ast.AugAssign(
                ast.Attribute(context, "budget", ast.Store()), ast.Sub(), ast.Constant(1 + lines // 4)
            ),
            nodes.when(spent, [ast.Raise(self.module.value(BudgetExceeded))]),
        ]

    def _statements(self, entry: CatalogEntry, parameters: list[str]) -> list[ast.stmt]:
        if not entry.definitions:
            return self._package(entry)
        first = entry.definitions[0][0]
        if first.keys:
            return self._object(entry)
        return self._set(entry) if first.is_set else self._single_value(entry, parameters)

    def _package(self, entry: CatalogEntry) -> list[ast.stmt]:
        parts = {name: child for name, child in entry.children.items() if not child.arity}
        values = ast.Dict(
            [self.module.value(name) for name in parts], list(map(self._value_of, parts.values()))
        )
        path = self.module.value(entry.path)
        return [ast.Return(self.module.call(runtime.package_value, nodes.load(QUERY), path, values))]

    def _value_of(self, entry: CatalogEntry) -> ast.expr:
        compute = nodes.load(self.function_of(entry))
        return self.module.call(runtime.rule_value, nodes.load(QUERY), self.module.value(entry.path), compute)

    def _set(self, entry: CatalogEntry) -> list[ast.stmt]:
        name = self.module.fresh()
        statements = [nodes.assign(name, self.module.call(RegoSet))]
        for definition, source in entry.definitions:
            statements += self._branch(
                definition,
                definition.branches[0],
                source,
                lambda _, value: ast.Expr(self.module.call(runtime.include, nodes.load(name), value)),
            )
        return [*statements, ast.Return(nodes.load(name))]

    def _object(self, entry: CatalogEntry) -> list[ast.stmt]:
        """A rule with variables in its head: all the rules from here down contribute."""
        name, module = self.module.fresh(), self.module
        statements = [nodes.assign(name, module.call(runtime.Draft))]

        def contributing(rule: CatalogEntry, is_set: bool) -> _Action:
            prefix = [module.value(part) for part in rule.path[len(entry.path) :]]
            return lambda keys, value: ast.Expr(
                module.call(
                    runtime.contribute,
                    nodes.load(name),
                    ast.List(prefix + keys, ast.Load()),
                    value,
                    ast.Constant(is_set),
                )
            )

        for rule in entry.rules():
            if rule.definitions[0][0].keys:
                for definition, source in rule.definitions:
                    statements += self._branch(
                        definition, definition.branches[0], source, contributing(rule, definition.is_set)
                    )
            elif not rule.arity:
                value = module.fresh()
                known = self._value_of(rule)
                defined = nodes.compare(nodes.walrus(value, known), ast.IsNot, module.value(UNDEFINED))
                statements.append(nodes.when(defined, [contributing(rule, False)([], nodes.load(value))]))
        return [*statements, ast.Return(module.call(runtime.finished, nodes.load(name)))]

    def _single_value(self, entry: CatalogEntry, parameters: list[str]) -> list[ast.stmt]:
        """A function or a complete rule: every solution must agree on the value."""
        undefined, result = self.module.value(UNDEFINED), self.module.fresh()
        ordinary = [
            (definition, source) for definition, source in entry.definitions if not definition.is_default
        ]
        values = [branch.value for definition, _ in ordinary for branch in definition.branches]
        # With one constant value nothing can conflict, so the first solution settles it.
        settled = all(
            isinstance(each, tree.Scalar) and each.value is getattr(values[0], "value", None)
            for each in values
        )

        def agreeing(name: str) -> _Action:
            if settled:
                return lambda _, value: ast.Return(value)
            return lambda _, value: nodes.assign(
                name, self.module.call(runtime.agree, nodes.load(name), value, ast.Constant(entry.name))
            )

        def unless_known(name: str, statements: list[ast.stmt]) -> ast.stmt:
            return nodes.when(nodes.compare(nodes.load(name), ast.Is, undefined), statements)

        statements = [nodes.assign(result, undefined)]
        for definition, source in ordinary:
            if len(definition.branches) == 1:
                statements += self._branch(
                    definition, definition.branches[0], source, agreeing(result), parameters
                )
                continue
            own = self.module.fresh()
            statements.append(nodes.assign(own, undefined))
            for branch in definition.branches:
                statements.append(
                    unless_known(own, self._branch(definition, branch, source, agreeing(own), parameters))
                )
            found = nodes.compare(nodes.load(own), ast.IsNot, undefined)
            statements.append(nodes.when(found, [agreeing(result)([], nodes.load(own))]))
        for definition, source in entry.definitions:
            if definition.is_default:
                default = self._branch(
                    definition, definition.branches[0], source, agreeing(result), parameters
                )
                statements.append(unless_known(result, default))
        return [*statements, ast.Return(nodes.load(result))]

    def _branch(
        self,
        definition: Definition,
        branch: Branch,
        source: Source,
        action: _Action,
        parameters: list[str] | None = None,
    ) -> list[ast.stmt]:
        lowering = BodyLowering(self, source.text, QUERY, {})
        try:
            for pattern, name in zip(definition.parameters or (), parameters or (), strict=True):
                lowering.match(pattern, nodes.load(name))
            lowering.body(branch.body)
            *keys, value = lowering.values((*definition.keys, branch.value))
            return lowering.solutions([action(keys, value)], definition.at)
        except Unsafe as fault:
            name = written_name(fault.variable.name)
            problem = (
                f"var {name} is unsafe: nothing gives it a value; check its spelling, or assign it first"
            )
            raise SourceError(problem, source.text, fault.variable.at) from None


def _replaced(node: object) -> Iterator[tuple[str, ...]]:
    """The paths that a `with` anywhere under a node replaces."""
    if isinstance(node, tree.Literal):
        yield from filter(None, (tree.constant_path(target) for target, _ in node.replacements))
    for child in tree.children(node):
        yield from _replaced(child)
