"""Compiles JMESPath expressions and `{{ }}` templates to code."""

import ast
from collections.abc import Callable, Sequence

from ostiary.codegen.module import Module
from ostiary.codegen.nodes import Block, load
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.emitter import Emitter
from ostiary.lang.jmespath.interpreter import interpret
from ostiary.lang.jmespath.parser import parse, rooted
from ostiary.lang.jmespath.templates import parse_template
from ostiary.lang.jmespath.tree import Node
from ostiary.lang.jmespath.values import brief
from ostiary.lang.program import Clue, Program
from ostiary.lang.scope import Context, Scope, root_scope
from ostiary.model.errors import EvalError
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


def program_of(node: Node, source: str = "") -> Program:
    return Program(
        compile_node(node), source, tree.names_read(node), lambda scope: variables_seen(node, scope)
    )


def compile_jmespath(source: str) -> Program:
    """Compile an expression over the scope's names. Raises SourceError."""
    return program_of(rooted(parse(source)), source)


def compile_template(value: Json) -> Program:
    """Compile a JSON value whose strings may hold variables. Raises SourceError."""
    return program_of(parse_template(value), value if isinstance(value, str) else "")


def compile_query(source: str) -> Callable[[Json, Context], Json]:
    """Compile an expression over any value. Raises SourceError."""
    search = compile_search(parse(source))
    return lambda data, context: search(root_scope(context), data)


def variables_seen(node: Node, scope: Scope) -> Sequence[Clue]:
    """Each variable with its value, or with the reason that it has none."""
    clues = {}
    for part in reversed(list(tree.walk(node))):
        if isinstance(part, tree.Variable):
            try:
                seen = brief(interpret(part, scope))
            except EvalError as error:
                seen = f"error: {error}"
            clues[part.source] = Clue(f"{{{{ {part.source} }}}}", seen)
    return list(clues.values())
