"""What every language compiles to."""

from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from ostiary.lang.scope import Layers, Run, Scope, raising
from ostiary.model.errors import EvalError
from ostiary.model.values import Json


class Clue(Struct, frozen=True):
    """A sub-expression or a pattern path that decided an outcome, and the value seen there."""

    text: str
    seen: str


class Program(Struct, frozen=True):
    """A compiled expression. `run` returns its value or raises EvalError.

    `reads` holds the scope names that it may read; None means that any name may be read.
    `trace` runs it again, slowly, to say what decided its value.
    """

    run: Run
    source: str = ""
    reads: frozenset[str] | None = None
    trace: Callable[[Scope], Sequence[Clue]] | None = None


class CompiledBinding(Struct, frozen=True):
    """A name whose value is computed when first read. It sees only the bindings before it."""

    name: str
    program: Program


def constant(value: Json) -> Program:
    return Program(lambda _: value, repr(value), frozenset())


def failing(error: EvalError) -> Program:
    return Program(raising(error), reads=frozenset())


def recovering(program: Program, recover: Callable[[EvalError], Json]) -> Program:
    """In place of an error, give what `recover` returns or raises."""
    run = program.run

    def guarded(scope: Scope) -> Json:
        try:
            return run(scope)
        except EvalError as error:
            return recover(error)

    return replace(program, run=guarded)


def layer(bindings: Iterable[CompiledBinding]) -> Layers:
    """Group bindings into as few scopes as let each see only those before it."""
    layers: list[dict[str, Run]] = []
    read: set[str] | None = None  # by the last layer; None when it can take no more
    for binding in bindings:
        name, program = binding.name, binding.program
        if program.reads is None or name in program.reads:
            layers.append({name: _outside(program.run)})
            read = None
        elif read is None or name in read or name in layers[-1]:
            layers.append({name: program.run})
            read = set(program.reads)
        else:
            layers[-1][name] = program.run
            read |= program.reads
    return tuple(layers)


def _outside(run: Run) -> Run:
    """Run in the enclosing scope, where the binding's own name has its earlier meaning."""
    return lambda scope: run(scope if scope.parent is None else scope.parent)
