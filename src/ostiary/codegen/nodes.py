"""Short constructors for Python syntax trees."""

import ast
from collections.abc import Sequence

from ostiary.codegen.module import Module

Block = list[ast.stmt]


def load(name: str) -> ast.expr:
    return ast.Name(name, ast.Load())


def store(name: str) -> ast.Name:
    return ast.Name(name, ast.Store())


def assign(name: str, value: ast.expr) -> ast.stmt:
    return ast.Assign([store(name)], value)


def walrus(name: str, value: ast.expr) -> ast.expr:
    return ast.NamedExpr(store(name), value)


def call(function: ast.expr, *arguments: ast.expr) -> ast.expr:
    return ast.Call(function, list(arguments), [])


def attribute(value: ast.expr, name: str) -> ast.expr:
    return ast.Attribute(value, name, ast.Load())


def method(value: ast.expr, name: str, *arguments: ast.expr) -> ast.expr:
    return call(attribute(value, name), *arguments)


def subscript(value: ast.expr, key: ast.expr) -> ast.expr:
    return ast.Subscript(value, key, ast.Load())


def compare(left: ast.expr, operator: type[ast.cmpop], right: ast.expr) -> ast.expr:
    return ast.Compare(left, [operator()], [right])


def negate(value: ast.expr) -> ast.expr:
    return ast.UnaryOp(ast.Not(), value)


def all_of(*values: ast.expr) -> ast.expr:
    return values[0] if len(values) == 1 else ast.BoolOp(ast.And(), list(values))


def any_of(*values: ast.expr) -> ast.expr:
    return values[0] if len(values) == 1 else ast.BoolOp(ast.Or(), list(values))


def when(test: ast.expr, body: Sequence[ast.stmt], otherwise: Sequence[ast.stmt] = ()) -> ast.stmt:
    return ast.If(test, list(body) or [ast.Pass()], list(otherwise))


def loop(name: str, iterable: ast.expr, body: Sequence[ast.stmt]) -> ast.stmt:
    return ast.For(store(name), iterable, list(body) or [ast.Pass()], [])


def null() -> ast.expr:
    return ast.Constant(None)


def is_a(module: Module, value: ast.expr, kind: type) -> ast.expr:
    return compare(attribute(value, "__class__"), ast.Is, module.value(kind))


def is_null(value: ast.expr) -> ast.expr:
    return compare(value, ast.Is, null())


def held(module: Module, value: ast.expr, out: Block) -> ast.expr:
    """Evaluate now, into a name that can be read many times."""
    if isinstance(value, ast.Name):
        return value
    name = module.fresh()
    out.append(assign(name, value))
    return load(name)
