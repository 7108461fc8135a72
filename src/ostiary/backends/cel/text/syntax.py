"""Questions about written CEL, answered from its syntax tree."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from ostiary.analysis.calls import called_name
from ostiary.backends.cel.text.code import Code, call, literal, relate
from ostiary.backends.cel.unprintable import Unprintable
from ostiary.lang.cel import tree
from ostiary.lang.cel.parser import parse
from ostiary.model.errors import SourceError

_LOOKUP_LIBRARIES = ("resource", "http", "globalContext", "image")
_BOOL_OPERATORS = ("!", "&&", "||", "==", "!=", "<", "<=", ">", ">=", "in")
_BOOL_CALLS = ("has", "all", "exists", "matches", "contains", "startsWith", "endsWith", "hasValue", "Apply")


@lru_cache(maxsize=256)
def parsed(text: str) -> tree.Node:
    try:
        return parse(text)
    except SourceError as error:
        raise Unprintable(f"its CEL form does not parse: {error}") from None


def nodes_of(code: Code) -> Iterator[tree.Node]:
    return tree.walk(parsed(code.text))


def is_name(node: tree.Node | None, *names: str) -> bool:
    return isinstance(node, tree.Name) and node.name in names


def is_text(node: tree.Node | None, text: str) -> bool:
    return isinstance(node, tree.Literal) and node.value == text


def functions_in(nodes: Iterable[tree.Node]) -> Iterator[str]:
    return (called_name(node) for node in nodes if isinstance(node, tree.Call))


def reads_name(code: Code, name: str) -> bool:
    return any(is_name(node, name) for node in nodes_of(code))


def field_path(node: tree.Node) -> tuple[str, ...]:
    """`a.b` for `a.b`, `a.?b` and `a.?b.orValue([])`. Empty for what is not a name with fields."""
    if isinstance(node, tree.Call) and node.name == "orValue" and node.target:
        return field_path(node.target)
    if isinstance(node, tree.Select):
        return (*holder, node.field) if (holder := field_path(node.operand)) else ()
    return (node.name,) if isinstance(node, tree.Name) else ()


def summands(node: tree.Node) -> list[tree.Node]:
    if isinstance(node, tree.Operation) and node.operator == "+":
        return [part for operand in node.operands for part in summands(operand)]
    return [node]


def is_lookup(node: tree.Node) -> bool:
    """A library's lookups start with a capital, which tells them from a method of a macro's variable."""
    return isinstance(node, tree.Call) and is_name(node.target, *_LOOKUP_LIBRARIES) and node.name[0].isupper()


def looks_up(code: Code) -> bool:
    return any(map(is_lookup, nodes_of(code)))


def typed_as_bool(code: Code) -> Code:
    """Kyverno refuses a condition of type `dyn`, which any field of an object has."""
    return code if _is_bool(parsed(code.text)) else relate(code, "==", literal(True))


def typed_as_string(code: Code) -> Code:
    return code if is_string(parsed(code.text)) else call("string", code)


def _is_bool(node: tree.Node) -> bool:
    if isinstance(node, tree.Operation):
        return (
            all(map(_is_bool, node.operands[1:]))
            if node.operator == "?:"
            else node.operator in _BOOL_OPERATORS
        )
    if isinstance(node, tree.Call):
        return node.name in _BOOL_CALLS
    return isinstance(node, tree.Literal) and isinstance(node.value, bool)


def is_string(node: tree.Node) -> bool:
    if isinstance(node, tree.Operation):
        return node.operator == "+" and any(map(is_string, node.operands))
    if isinstance(node, tree.Call):
        return node.name == "string"
    return isinstance(node, tree.Literal) and isinstance(node.value, str)
