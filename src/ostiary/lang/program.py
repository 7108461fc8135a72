"""What every language compiles to."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NoReturn

from msgspec import Struct

from ostiary.model.errors import EvalError
from ostiary.model.values import Json

if TYPE_CHECKING:
    from ostiary.lang.scope import Scope


class Clue(Struct, frozen=True):
    """A sub-expression or a pattern path that decided an outcome, and the value seen there."""

    text: str
    seen: str


class Program(Struct, frozen=True):
    """A compiled expression. `run` returns its value or raises EvalError.

    `reads` holds the scope names that it may read; None means that any name may be read.
    `trace` runs it again, slowly, to say what decided its value.
    """

    run: "Callable[[Scope], Json]"
    source: str = ""
    reads: frozenset[str] | None = None
    trace: "Callable[[Scope], Sequence[Clue]] | None" = None


class CompiledBinding(Struct, frozen=True):
    """A name whose value is computed when first read. It sees only the bindings before it."""

    name: str
    program: Program


def constant(value: Json) -> Program:
    return Program(lambda _: value, repr(value), frozenset())


def failing(error: EvalError) -> Program:
    kept = error.detached()

    def run(_: "Scope") -> NoReturn:
        raise kept.detached()

    return Program(run, reads=frozenset())
