"""Reads a plain path, such as `object.spec.containers[0]`, out of an expression's syntax."""

from typing import TypeAlias

from ostiary.lang.cel import tree as cel
from ostiary.lang.jmespath import tree as jmespath

# A name, then keys and positions.
ValuePath: TypeAlias = tuple[str | int, ...]


def cel_path(node: cel.Node) -> ValuePath:
    """The path of `a.b`, `a.?b`, `a['b']` or `dyn(a).b`; nothing for any other expression."""
    match node:
        case cel.Name():
            return (node.name,)
        case cel.Call(target=None, name="dyn", arguments=(inner,)):
            return cel_path(inner)
        case cel.Select() if "__" in node.field:
            return ()  # This may be an escape for another key.
        case (
            cel.Select(operand=operand, field=key)
            | cel.Index(operand=operand, key=cel.Literal(value=str(key)))
        ):
            return (*start, key) if (start := cel_path(operand)) else ()
    return ()


def jmespath_path(node: jmespath.Node) -> ValuePath:
    """The path of `a.b[0]` or `{{ a.b[0] }}`, where `a` is a name in the scope; nothing for any other expression."""
    match node:
        case jmespath.Name(name):
            return tuple(name.split(".")) if name in jmespath.REQUEST_PARTS else (name,)
        case jmespath.Variable(inner) | jmespath.Expand(inner):
            return jmespath_path(inner)
        case jmespath.Chain(left, right) if (start := jmespath_path(left)) and (rest := _steps(right)):
            return start + rest
    return ()


def _steps(node: jmespath.Node) -> ValuePath:
    match node:
        case jmespath.Field(jmespath.Literal(key)) | jmespath.Index(key):
            return (key,)
        case jmespath.Chain(left, right) if (start := _steps(left)) and (rest := _steps(right)):
            return start + rest
    return ()
