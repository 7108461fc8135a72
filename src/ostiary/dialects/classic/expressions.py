"""Reads the fields of a rule that hold JMESPath, and finds all of them."""

from collections.abc import Callable, Iterator
from functools import lru_cache

from msgspec import Struct

from ostiary.documents.fields import Field
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.compiler import compile_node
from ostiary.lang.jmespath.interpreter import interpret
from ostiary.lang.jmespath.templates import parse_query, parse_template, parse_text
from ostiary.lang.jmespath.tree import Node
from ostiary.lang.jmespath.values import as_text
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError, SourceError

# Below these keys is the user's own data, where `list` and `jmesPath` are keys like any other.
DATA_KEYS = ("pattern", "anyPattern", "patchStrategicMerge", "data", "key", "value", "default")
CEL_KEYS = ("cel", "celPreconditions")

_NO_PARTS = (tree.Literal(""),)
# A rule's text is searched several times, and again in each of its rules for pod controllers.
_parse_string = lru_cache(maxsize=128)(parse_template)
_parse_query = lru_cache(maxsize=128)(parse_query)


def read_template(field: Field) -> Node:
    try:
        return parse_template(field.value)
    except SourceError as error:
        list(expressions_in(field, in_data=True))  # This names the very string, if it is not a key.
        raise field.error(str(error)) from None


def read_query(field: Field, *, rooted_at_scope: bool = True) -> Node:
    with field.compiling():
        return _parse_query(field.required().text(), rooted_at_scope=rooted_at_scope)


def read_text(field: Field, default: str = "") -> Callable[[Scope], str]:
    """Compile a string that may hold variables."""
    with field.compiling():
        return compile_node(parse_text(field.text() or default))


def fixed_text(field: Field) -> str:
    """A string, or nothing if variables decide it."""
    return "" if "{{" in field.text() else field.text()


class Message(Struct, frozen=True):
    """Text for people. A variable that cannot be resolved stays as written, and hides no verdict."""

    parts: tuple[Node, ...]

    @classmethod
    def read(cls, field: Field) -> "Message":
        with field.compiling():
            node = parse_text(field.text(), expanding=False)
        return cls(node.parts if isinstance(node, tree.Text) else (node,))

    def __bool__(self) -> bool:
        return self.parts != _NO_PARTS

    def text(self, scope: Scope) -> str:
        return "".join([_part_text(part, scope) for part in self.parts])


def _part_text(part: Node, scope: Scope) -> str:
    if isinstance(part, tree.Literal):
        return str(part.value)
    assert isinstance(part, tree.Variable)
    try:
        return as_text(scope.context, interpret(part, scope))
    except EvalError:
        return f"{{{{ {part.source} }}}}"


def expressions_in(field: Field, *, in_data: bool = False) -> Iterator[tuple[Field, Node]]:
    """Yield each template and each expression over the scope that is at or below a field."""
    if isinstance(field.value, str):
        if "{{" in field.value:
            with field.compiling():
                yield field, _parse_string(field.value)
    elif isinstance(field.value, list):
        for item in field:
            yield from expressions_in(item, in_data=in_data)
    elif isinstance(field.value, dict):
        for key in field.value:
            inner = field[key]
            if "{{" in key:
                yield from expressions_in(Field(inner.document, inner.path, key))
            if not in_data and key in ("list", "jmesPath") and inner.text():
                over_scope = key == "list" or (field.path.endswith(".variable") and not field["value"])
                yield inner, read_query(inner, rooted_at_scope=over_scope)
            elif in_data or key not in CEL_KEYS:
                yield from expressions_in(inner, in_data=in_data or key in DATA_KEYS)
