"""Compiles the validations of many rules into one function, which shares their field reads and loops.

The function only tells which rules hold. The others are evaluated again in the ordinary way.
"""

import ast
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ostiary.codegen import nodes
from ostiary.lang.cel import terms
from ostiary.lang.cel.compiler import Exact, check
from ostiary.lang.cel.emitter import Emitter, can_generate
from ostiary.lang.cel.terms import Quantifier, Term
from ostiary.lang.program import Binding, Program
from ostiary.lang.scope import Scope
from ostiary.model.errors import SourceError
from ostiary.model.values import Json

UNKNOWN = -1

_SHARED = frozenset(("object", "oldObject", "request"))  # the same for every rule
_MAX_TERMS = 1000  # in one expression; a larger one has little to gain, and takes long to compile


class Claim(NamedTuple):
    """That every one of a rule's tests gives true."""

    bindings: Sequence[Binding]
    tests: Sequence[Program]


class _Checked(NamedTuple):
    bit: int
    variables: list[tuple[str, Term]]  # those that the tests need, in order
    tests: list[Term]


class Fused(NamedTuple):
    """Bit `n` of `covered`, and of the result of `failing`, is about claim `n`.

    `failing` gives UNKNOWN if any claim could not be evaluated. It spends one budget on them all, so
    BudgetExceeded from it proves nothing either.
    """

    covered: int
    failing: Callable[[Scope], int]


def fuse(claims: Sequence[Claim]) -> Fused:
    checked = [each for place, claim in enumerate(claims) if (each := _checked(claim, 1 << place))]
    try:
        fuser = _Fuser(checked)
        return Fused(
            sum(each.bit for each in checked), fuser.link(nodes.load(fuser.failing), lambda _: UNKNOWN)
        )
    except RecursionError:
        return Fused(0, lambda _: 0)


def is_fusible(claim: Claim) -> bool:
    """A quick test, which spares `fuse` most of the claims that it could do nothing for."""
    return _needed(claim) is not None


def _needed(claim: Claim) -> list[Binding] | None:
    """The bindings that the tests read, or None unless it is all CEL about the request alone."""
    if not all(isinstance(test.form, Exact) for test in claim.tests):
        return None
    wanted = {name for test in claim.tests for name in test.reads or ()}
    needed = []
    for binding in reversed(claim.bindings):
        if binding.name in wanted:
            if binding.name in _SHARED or not isinstance(binding.program.form, Exact):
                return None
            wanted = wanted - {binding.name} | set(binding.program.reads or ())
            needed.append(binding)
    return needed[::-1] if wanted <= _SHARED else None


def _checked(claim: Claim, bit: int) -> _Checked | None:
    needed = _needed(claim)
    if needed is None or len({binding.name for binding in needed}) < len(needed):
        return None
    constants: dict[str, Json] = {}
    variables = []
    try:
        for binding in needed:
            term = _term(binding.program, constants)
            if isinstance(term, terms.Constant):
                constants[binding.name] = term.value
            else:
                variables.append((binding.name, term))
        tests = [_term(test, constants) for test in claim.tests]
    except SourceError:  # a constant has shown that some part must fail
        return None
    suitable = all(
        term.size <= _MAX_TERMS and can_generate(term) and terms.is_pure(term)
        for term in (*tests, *(term for _, term in variables))
    )
    return _Checked(bit, variables, tests) if suitable else None


def _term(program: Program, constants: dict[str, Json]) -> Term:
    assert isinstance(program.form, Exact)
    return check(program.form.source, program.form.environment, constants)


class _Fuser(Emitter):
    def __init__(self, claims: Sequence[_Checked]) -> None:
        super().__init__([term for each in claims for term in (*each.tests, *dict(each.variables).values())])
        self.failing = self._store(ast.Constant(0))
        loops: dict[Hashable, list[tuple[int, Quantifier]]] = {}
        for bit, variables, tests in claims:
            lasting = {*_SHARED}
            for name, term in variables:
                self._known[name] = self._store(self.value(term))
                lasting.add(name)
                self._forget_all_but(lasting)
            for test in tests:
                if isinstance(test, Quantifier) and not variables and _is_plain_all(test):
                    loops.setdefault((test.parts[0].path, test.slots), []).append((bit, test))
                else:
                    self._require(test, bit)
                    self._forget_all_but(lasting)
            self._forget_all_but({*_SHARED})
        for members in loops.values():
            self._shared_loop(members)

    def _require(self, term: Term, bit: int) -> None:
        # What is known on either outcome is kept by asking for a value.
        code = self.value(term)
        failed = (
            nodes.negate(code) if term.kind is bool else nodes.compare(code, ast.IsNot, ast.Constant(True))
        )
        note = ast.AugAssign(nodes.store(self.failing), ast.BitOr(), ast.Constant(bit))
        self.statements.append(nodes.when(failed, [note]))

    def _shared_loop(self, members: Sequence[tuple[int, Quantifier]]) -> None:
        first = members[0][1]
        items, item = self._store(self.value(first.parts[0])), self._module.fresh("v")
        outer, known = self.statements, self._known
        self.statements, self._known = [], known | {first.slots[0]: item}
        for bit, loop in members:
            self._require(loop.parts[1], bit)
            self._forget_all_but({*_SHARED, first.slots[0]})
        whole = replace(first, cost=sum(loop.cost for _, loop in members))
        outer.append(nodes.loop(item, self._calls.turns(whole, items), self.statements))
        self.statements, self._known = outer, known

    def _forget_all_but(self, roots: set[Hashable] | set[str]) -> None:
        """The next expression has other things under the same slots and variable names."""
        self._known = {path: name for path, name in self._known.items() if _root(path) in roots}


def _is_plain_all(loop: Quantifier) -> bool:
    return not loop.decisive and len(loop.slots) == 1 and loop.parts[0].path is not None


def _root(path: Hashable) -> Hashable:
    while isinstance(path, tuple):
        path = path[0]
    return path
