"""What a function accepts."""

from collections.abc import Callable, Sequence
from functools import partial
from types import NoneType

from msgspec import Struct

from ostiary.lang.jmespath.values import QueryError
from ostiary.lang.scope import Context
from ostiary.model.values import Json, describe_type

Kinds = frozenset[type]

STRING: Kinds = frozenset([str])
NUMBER: Kinds = frozenset([int, float])
ARRAY: Kinds = frozenset([list])
OBJECT: Kinds = frozenset([dict])
EXPRESSION: Kinds = frozenset([partial])
ANY: Kinds = STRING | NUMBER | ARRAY | OBJECT | {bool, NoneType}

_NAMES = {str: "a string", int: "a number", list: "a list", dict: "an object", partial: "an &expression"}


class Function(Struct, frozen=True):
    """With `contextual`, `run` takes the Context first. With `variadic`, the last parameter repeats."""

    name: str
    run: Callable[..., Json]
    parameters: tuple[Kinds, ...] = ()
    contextual: bool = False
    variadic: bool = False
    optional: int = 0  # how many of the last parameters may be left out

    def accepts(self, position: int) -> Kinds:
        return self.parameters[min(position, len(self.parameters) - 1)]

    def call(self, context: Context, arguments: Sequence[Json]) -> Json:
        """Check the arguments' types, and run."""
        for position, argument in enumerate(arguments):
            kinds = self.accepts(position)
            if type(argument) not in kinds:
                wanted = " or ".join(name for kind, name in _NAMES.items() if kind in kinds)
                found = _NAMES[partial] if isinstance(argument, partial) else describe_type(argument)
                raise misuse(self.name, f"argument #{position + 1} must be {wanted}, not {found}")
        return self.run(context, *arguments) if self.contextual else self.run(*arguments)


def misuse(function: str, problem: object) -> QueryError:
    return QueryError(f"JMESPath function '{function}': {problem}")
