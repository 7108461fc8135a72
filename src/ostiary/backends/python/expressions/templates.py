"""Fills in templates and messages."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from ostiary.ir.expressions import JmesPath
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.compiler import compile_node
from ostiary.lang.jmespath.interpreter import interpret
from ostiary.lang.jmespath.values import as_text
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError

FillText: TypeAlias = Callable[[Scope], str]


def compile_text(text: JmesPath) -> FillText:
    return compile_node(text.tree)


def compile_texts(texts: Sequence[JmesPath]) -> Callable[[Scope], Sequence[str]]:
    fixed = tuple(text.tree.value for text in texts if isinstance(text.tree, tree.Literal))
    if len(fixed) == len(texts):
        return lambda _: fixed
    fills = list(map(compile_text, texts))
    return lambda scope: [fill(scope) for fill in fills]


def message_text(message: JmesPath | None, scope: Scope) -> str:
    """A variable that cannot be resolved stays as written, and hides no verdict."""
    if message is None:
        return ""
    if isinstance(message.tree, tree.Literal):
        return str(message.tree.value)
    parts = message.tree.parts if isinstance(message.tree, tree.Text) else (message.tree,)
    return "".join([_part_text(part, scope) for part in parts])


def _part_text(part: tree.Node, scope: Scope) -> str:
    if isinstance(part, tree.Literal):
        return str(part.value)
    assert isinstance(part, tree.Variable)
    try:
        return as_text(scope.context, interpret(part, scope))
    except EvalError:
        return f"{{{{ {part.source} }}}}"
