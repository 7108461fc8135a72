"""Compiles an expression to a Program."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

from ostiary.lang.cel import terms
from ostiary.lang.cel.checker import Checker
from ostiary.lang.cel.emitter import can_generate, generate
from ostiary.lang.cel.environment import Environment
from ostiary.lang.cel.parser import parse
from ostiary.lang.cel.reductions import Misplaced
from ostiary.lang.cel.values import kind_name
from ostiary.lang.program import Clue, Program
from ostiary.lang.scope import Scope
from ostiary.model.errors import SourceError
from ostiary.model.values import Json


@lru_cache(maxsize=256)  # policies, and a policy's rules for pod controllers, repeat expressions
def compile_cel(source: str, environment: Environment, *, gives: tuple[str, ...] = ()) -> Program:
    """Compile, or raise SourceError.

    `gives` names the CEL types that the caller accepts, such as `("string", "null_type")`. An expression
    that evidently has another type is refused; the value of any other is for the caller to check.
    """
    term = check(source, environment)
    if gives and term.kind is not None and kind_name(term.kind) not in gives:
        problem = f"the expression must give {' or '.join(gives)}, but gives {kind_name(term.kind)}"
        raise SourceError(problem, source, term.node.start)
    exact = Exact(source, environment)
    reads = frozenset(each.name for each in terms.walk(term) if isinstance(each, terms.Variable))
    return Program(_fastest(term, exact.run), source, reads, exact.trace)


def check(source: str, environment: Environment, constants: Mapping[str, Json] | None = None) -> terms.Term:
    try:
        return Checker(environment, constants or {}).term(parse(source))
    except Misplaced as error:
        raise SourceError(error.problem, source, error.offset) from None


class Exact:
    """Evaluates term by term. Most expressions never need it, so their terms are not kept until they do."""

    __slots__ = ("_term", "environment", "source")

    def __init__(self, source: str, environment: Environment) -> None:
        self.source = source
        self.environment = environment
        self._term: terms.Term | None = None

    def run(self, scope: Scope) -> Json:
        return self._checked().evaluate(terms.Frame(scope, self.source))

    def trace(self, scope: Scope) -> Sequence[Clue]:
        from ostiary.lang.cel.trace import deciding_clues

        return deciding_clues(self._checked(), self.source, scope)

    def _checked(self) -> terms.Term:
        if self._term is None:
            self._term = check(self.source, self.environment)
        return self._term


def _fastest(term: terms.Term, exact: Callable[[Scope], Json]) -> Callable[[Scope], Json]:
    if isinstance(term, terms.KnownValue):
        value = term.value
        return lambda _: value
    if not can_generate(term):
        return exact
    try:
        return generate(term, exact)
    except RecursionError:  # too deep for CPython's compiler
        return exact
