"""What every `foreach` has: a list, and for each element its names, context and preconditions."""

from collections.abc import Callable, Iterator

from msgspec import Struct

from ostiary.dialects.classic.conditions import read_conditions
from ostiary.dialects.classic.context import read_context
from ostiary.dialects.classic.expressions import read_query
from ostiary.documents.fields import Field
from ostiary.lang.jmespath.compiler import compile_node
from ostiary.lang.scope import Layers, Scope, layer
from ostiary.model.values import Json

LOOP_KEYS = ("list", "context", "preconditions")

_MAX_DEPTH = 6
_ELEMENT_COST = 8


def element_names(field: Field, depth: int) -> tuple[tuple[str, str], tuple[str, str]]:
    """The names of the element and of its index: the innermost loop's, and this loop's at any depth."""
    if depth >= _MAX_DEPTH:
        raise field.error(
            f"foreach nested more than {_MAX_DEPTH} deep is not supported; flatten a list with []"
        )
    return ("element", f"element{depth}"), ("elementIndex", f"elementIndex{depth}")


class Loop(Struct, frozen=True):
    elements: Callable[[Scope], Json]
    names: tuple[tuple[str, str], tuple[str, str]]
    layers: Layers
    admits: Callable[[Scope], Json] | None

    def scopes(self, scope: Scope, *, backwards: bool = False) -> Iterator[Scope]:
        """A scope for each element that is not null and meets the preconditions."""
        found = self.elements(scope)
        indexed = list(enumerate(found if isinstance(found, list) else [found]))
        scope.context.charge(len(indexed) * _ELEMENT_COST)
        (element, own_element), (index, own_index) = self.names
        for position, item in reversed(indexed) if backwards else indexed:
            if item is not None:
                names = {element: item, own_element: item, index: position, own_index: position}
                inner = scope.child(names).bind(self.layers)
                if self.admits is None or self.admits(inner):
                    yield inner


def read_loop(field: Field, depth: int = 0) -> Loop:
    preconditions = read_conditions(field["preconditions"])
    return Loop(
        compile_node(read_query(field["list"])),
        element_names(field, depth),
        layer(read_context(field["context"])),
        preconditions.program().run if preconditions else None,
    )
