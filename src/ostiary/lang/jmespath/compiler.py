"""Compiles JMESPath expressions and `{{ }}` templates to code."""

import ast
from collections.abc import Callable

from ostiary.codegen.module import Module
from ostiary.codegen.nodes import Block, load
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.emitter import Emitter
from ostiary.lang.jmespath.parser import parse, rooted
from ostiary.lang.jmespath.tree import Node
from ostiary.lang.program import Program
from ostiary.lang.scope import Context, Scope, root_scope
from ostiary.model.values import Json


def compile_node(node: Node) -> Callable[..., Json]:
    """Give a function of a scope. A missing key is null, unless a Variable refuses it."""
    if isinstance(node, tree.Literal):
        value = node.value
        return lambda _scope: value
    return _link(node, over_value=False)


def compile_search(node: Node) -> Callable[[Scope, Json], Json]:
    """Give a function of a scope and a current value."""
    return _link(node, over_value=True)


def _link(node: Node, *, over_value: bool) -> Callable[..., Json]:
    module = Module("jmespath")
    name, scope, current, body = module.fresh("f"), module.fresh("s"), module.fresh(), Block()
    body.append(
        ast.Return(Emitter(module, load(scope)).value(node, body, load(current) if over_value else None))
    )
    module.define(name, [scope, current] if over_value else [scope], body)
    return module.link(name)


def compile_jmespath(source: str) -> Program:
    """Compile an expression over the scope's names. Raises SourceError."""
    node = rooted(parse(source))
    return Program(compile_node(node), source, tree.names_read(node))


def compile_query(source: str) -> Callable[[Json, Context], Json]:
    """Compile an expression over any value. Raises SourceError."""
    search = compile_search(parse(source))
    return lambda data, context: search(root_scope(context), data)
