"""Makes terms: chooses overloads, refuses evident type errors and folds constants."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Literal

from ostiary.lang.cel import terms
from ostiary.lang.cel.access import EscapedField, unescape
from ostiary.lang.cel.declarations import Library, Overload, combined, overload
from ostiary.lang.cel.environment import LANGUAGE, OPERATORS, Environment
from ostiary.lang.cel.reductions import Misplaced
from ostiary.lang.cel.terms import KnownValue, Term
from ostiary.lang.cel.tree import Node
from ostiary.lang.cel.values import NUMBERS, Optional, kind_name
from ostiary.lang.scope import Context, Scope
from ostiary.model.errors import BudgetExceeded, EvalError
from ostiary.model.lookups import FactTable
from ostiary.model.request import request_for
from ostiary.model.values import Json

_FOLDING_BUDGET = 10_000  # for all of an expression; what costs more is left to run time
_RELATIONS = frozenset(("==", "!=", "<", "<=", ">", ">="))
_overload_of = cache(overload)


def constant(node: Node, value: Json) -> KnownValue:
    return KnownValue(node, type(value), (), value)


def _fail(problem: str) -> Json:
    raise EvalError(problem)


class Builder:
    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self._folding: terms.Frame | None = None

    @property
    def library(self) -> Library:
        """Imported on first use: many expressions need only operators and macros."""
        return combined(LANGUAGE + self.environment.libraries)

    def refuse(self, node: Node, problem: str, offset: int | None = None) -> Term:
        """Refuse the expression; in an unchecked environment, give a term that fails instead."""
        if self.environment.checked:
            raise Misplaced(problem, getattr(node, "mark", node.start) if offset is None else offset)
        return terms.Apply(node, None, (constant(node, problem),), "fail", (_overload_of(_fail),))

    def expect(self, term: Term, *kinds: type) -> Term:
        if term.kind is None or term.kind in kinds:
            return term
        wanted = " or ".join(map(kind_name, kinds))
        return self.refuse(
            term.node, f"expected {wanted}, but this is {kind_name(term.kind)}", term.node.start
        )

    def operator(self, node: Node, sign: str, parts: Sequence[Term]) -> Term:
        if sign in _RELATIONS and self.environment.checked:
            kinds = {part.kind for part in parts} - {None, type(None)}
            if len(kinds) == 2 and not kinds <= NUMBERS:
                return self._mismatch(node, sign, parts)
        return self.call(node, sign, combined(OPERATORS).functions[sign], parts)

    def helper(self, node: Node, function: Callable[..., Json], *parts: Term) -> Term:
        """Apply a function that no library names."""
        return self.call(node, function.__name__, (_overload_of(function),), parts)

    def call(self, node: Node, name: str, overloads: Sequence[Overload], parts: Sequence[Term]) -> Term:
        kinds = [part.kind for part in parts]
        fitting = tuple(each for each in overloads if each.takes(len(parts)) and each.admits(kinds))
        if not fitting:
            return self._mismatch(node, name, parts)
        for each in fitting:
            if each.literal is not None and isinstance(literal := parts[each.literal[0]], KnownValue):
                try:
                    if literal.kind is str:
                        each.literal[1](literal.value)
                except EvalError as error:
                    return self.refuse(node, str(error), literal.node.start)
        results = {each.result for each in fitting}
        term = terms.Apply(node, results.pop() if len(results) == 1 else None, tuple(parts), name, fitting)
        return self.fold(term) if all(each.pure and each.foldable for each in fitting) else term

    def field(self, node: Node, container: Term, name: str, mode: Literal["get", "optional", "has"]) -> Term:
        if container.kind not in (None, dict, Optional):
            return self.refuse(node, f"type '{kind_name(container.kind)}' does not support field selection")
        meant = unescape(name)
        return self.access(
            node, container, constant(node, name if meant == name else EscapedField(name, meant)), mode
        )

    def access(self, node: Node, container: Term, key: Term, mode: Literal["get", "optional", "has"]) -> Term:
        if container.kind not in (None, dict, list, Optional) or (
            container.kind is list and key.kind is not None and key.kind not in NUMBERS
        ):
            return self._mismatch(node, "[]", (container, key))
        kind = (
            bool if mode == "has" else Optional if mode == "optional" or container.kind is Optional else None
        )
        term = terms.MemberAccess(node, kind, (container, key), mode, self.environment.strict_presence)
        if kind is None and container.path is not None and isinstance(key, KnownValue) and key.kind is str:
            term.path = (container.path, key.value)
        return self.fold(term)

    def fold(self, term: Term) -> Term:
        """Replace a term whose parts are constant by its value. One that fails is left to fail when run."""
        for part in term.parts:
            if type(part) is not KnownValue:
                return term
        if self._folding is None:
            scope = Scope()
            scope.context = Context(request_for({"apiVersion": "v1", "kind": "None"}), FactTable())
            scope.context.budget = _FOLDING_BUDGET
            self._folding = terms.Frame(scope)
        try:
            return KnownValue(term.node, term.kind, (), term.evaluate(self._folding))
        except (EvalError, BudgetExceeded):
            return term

    def _mismatch(self, node: Node, name: str, parts: Sequence[Term]) -> Term:
        kinds = ", ".join(kind_name(part.kind) for part in parts)
        hint = "; convert with string(...)" if name == "+" and any(part.kind is str for part in parts) else ""
        return self.refuse(node, f"found no matching overload for '{name}' applied to '({kinds})'{hint}")
