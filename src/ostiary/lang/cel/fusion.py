"""Compiles the validations of many rules into one function, which shares their field reads and loops.

The function only tells which rules hold and which fail. It words nothing.
"""

import ast
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from itertools import accumulate
from operator import or_
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from ostiary.codegen import nodes
from ostiary.lang.cel import terms
from ostiary.lang.cel.compiler import check
from ostiary.lang.cel.emitter import CelEmitter, can_generate
from ostiary.lang.cel.environment import Environment
from ostiary.lang.cel.terms import Quantifier, Term
from ostiary.lang.scope import Scope
from ostiary.model.errors import SourceError
from ostiary.model.values import Json

_ALL_UNKNOWN = -1
SHARED_NAMES = frozenset(("object", "oldObject", "request"))  # the same for every rule


class Written(Protocol):
    """An expression that is known to compile."""

    @property
    def source(self) -> str: ...

    @property
    def environment(self) -> Environment: ...


class Claim(NamedTuple):
    """That each of a rule's tests gives true. They read only the shared names and these variables, in order."""

    variables: Sequence[tuple[str, Written]]
    tests: Sequence[Written]


class _Checked(NamedTuple):
    unknown: int  # its bit, above which each test has one
    variables: list[tuple[str, Term]]  # those that the tests need, in order
    tests: list[Term]

    def failed(self, test: int) -> int:
        return self.unknown << test + 1


class _LoopMember(NamedTuple):
    loop: Quantifier
    failed: int
    unknown: int


class Fused(NamedTuple):
    """For each claim that is covered, `bits` has those of `judge`'s result that mean failed and unknown.

    Each test has a bit for its failure, in order and just above the claim's unknown, which outweighs them.
    One budget is spent on all claims, so BudgetExceeded proves nothing either.
    """

    bits: list[tuple[int, int] | None]
    judge: Callable[[Scope], int]


def fuse(claims: Sequence[Claim]) -> Fused:
    starts = accumulate((len(claim.tests) + 1 for claim in claims), initial=0)
    checked = [_checked(claim, 1 << start) for claim, start in zip(claims, starts, strict=False)]
    try:
        fuser = _Fuser([each for each in checked if each])
        judge = fuser.link(nodes.load(fuser.found), lambda _: _ALL_UNKNOWN)
    except RecursionError:
        return Fused([None] * len(claims), lambda _: 0)
    bits = [each and (each.failed(len(each.tests)) - each.failed(0), each.unknown) for each in checked]
    return Fused(bits, judge)


def _checked(claim: Claim, bit: int) -> _Checked | None:
    constants: dict[str, Json] = {}
    variables = []
    try:
        for name, written in claim.variables:
            term = check(written.source, written.environment, constants)
            if isinstance(term, terms.KnownValue):
                constants[name] = term.value
            else:
                variables.append((name, term))
        tests = [check(test.source, test.environment, constants) for test in claim.tests]
    except SourceError:  # a constant has shown that some part must fail
        return None
    suitable = all(
        can_generate(term) and terms.is_pure(term) for term in (*tests, *(term for _, term in variables))
    )
    return _Checked(bit, variables, tests) if suitable else None


class _Fuser(CelEmitter):
    """An error in one claim leaves the others standing.

    A local that the error kept from being set stays unbound, so a later claim that relies on it errs too.
    """

    def __init__(self, claims: Sequence[_Checked]) -> None:
        super().__init__([term for each in claims for term in (*each.tests, *dict(each.variables).values())])
        self.found = self._store(ast.Constant(0))
        loops: dict[Hashable, list[_LoopMember]] = {}
        for claim in claims:
            lasting = {*SHARED_NAMES}
            for name, term in claim.variables:
                with self._attempt(0):  # Its error counts only if the variable is read.
                    self._known[name] = self._store(self.value(term))
                lasting.add(name)
                self._forget_all_but(lasting)
            for place, test in enumerate(claim.tests):
                if isinstance(test, Quantifier) and _is_plain_all(test):
                    member = _LoopMember(test, claim.failed(place), claim.unknown)
                    loops.setdefault((test.parts[0].path, test.slots), []).append(member)
                else:
                    with self._attempt(claim.unknown):
                        self._require(test, claim.failed(place))
                    self._forget_all_but(lasting)
            self._forget_all_but({*SHARED_NAMES})
        for members in loops.values():
            # One attempt for them all: within a loop, a local that was not set would hold the last turn's value.
            with self._attempt(reduce(or_, (member.unknown for member in members))):
                self._shared_loop(members)

    @contextmanager
    def _attempt(self, unknown: int) -> Iterator[None]:
        outer, self.statements = self.statements, []
        yield
        handler = ast.ExceptHandler(self._module.value(Exception), None, [self._note(unknown)])
        outer.append(ast.Try(self.statements, [handler], [], []))
        self.statements = outer
        # That a value is a map was known only from its use having raised nothing.
        self._known = {path: name for path, name in self._known.items() if not _says_map(path)}

    def _note(self, bits: int) -> ast.stmt:
        return ast.AugAssign(nodes.store(self.found), ast.BitOr(), ast.Constant(bits))

    def _require(self, term: Term, failed: int) -> None:
        # What is known on either outcome is kept by asking for a value.
        code = self.value(term)
        holds = code if term.kind is bool else self._calls.as_bool(code)
        self.statements.append(nodes.when(nodes.negate(holds), [self._note(failed)]))

    def _shared_loop(self, members: Sequence[_LoopMember]) -> None:
        first = members[0].loop
        items, item = self._store(self.value(first.parts[0])), self._module.fresh("v")
        outer, known = self.statements, self._known
        self.statements, self._known = [], known | {first.slots[0]: item}
        for loop, failed, _ in members:
            self._require(loop.parts[1], failed)
            self._forget_all_but({*SHARED_NAMES, first.slots[0]})
        whole = replace(first, cost=sum(member.loop.cost for member in members))
        outer.append(nodes.loop(item, self._calls.turns(whole, items), self.statements))
        self.statements, self._known = outer, known

    def _forget_all_but(self, roots: set[Hashable] | set[str]) -> None:
        """The next expression has other things under the same slots and variable names."""
        self._known = {path: name for path, name in self._known.items() if _root(path) in roots}


def _is_plain_all(loop: Quantifier) -> bool:
    """Whether it is an `all` over a field, which reads none of its rule's variables."""
    names = {term.name for term in terms.walk(loop) if isinstance(term, terms.Variable)}
    return (
        not loop.decisive
        and len(loop.slots) == 1
        and loop.parts[0].path is not None
        and names <= SHARED_NAMES
    )


def _says_map(path: Hashable) -> bool:
    return isinstance(path, tuple) and path[1] is dict


def _root(path: Hashable) -> Hashable:
    while isinstance(path, tuple):
        path = path[0]
    return path
