"""Runs the loops of edits and of generation. Those of checks are written as code."""

from collections.abc import Iterator

from ostiary.backends.python.bindings import compile_layers
from ostiary.backends.python.expressions.comparisons import compile_comparisons
from ostiary.ir.loops import Iteration
from ostiary.lang.jmespath.compiler import compile_node
from ostiary.lang.scope import Scope

_ELEMENT_COST = 8


class CompiledIteration:
    def __init__(self, over: Iteration) -> None:
        self._elements = compile_node(over.items.tree)
        self._names = over.element_names, over.index_names
        self._layers = compile_layers(over.bindings)
        self._admits = compile_comparisons(over.preconditions).run if over.preconditions else None

    def scopes(self, scope: Scope, *, backwards: bool = False) -> Iterator[Scope]:
        """A scope for each element that is not null and meets the preconditions."""
        found = self._elements(scope)
        indexed = list(enumerate(found if isinstance(found, list) else [found]))
        scope.context.charge(len(indexed) * _ELEMENT_COST)
        (element, own_element), (index, own_index) = self._names
        for position, item in reversed(indexed) if backwards else indexed:
            if item is not None:
                names = {element: item, own_element: item, index: position, own_index: position}
                inner = scope.child(names).bind(self._layers)
                if self._admits is None or self._admits(inner):
                    yield inner
