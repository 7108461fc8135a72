"""What a running Program can see: its names, its request, its lookups and its budget."""

import os
import time
from collections.abc import Callable, Hashable, Mapping
from typing import NoReturn, TypeAlias

from ostiary.model.errors import BudgetExceeded, EvalError
from ostiary.model.lookups import Facts, GetObject, NoSource, Query, Question
from ostiary.model.request import Request
from ostiary.model.result import PolicyRef
from ostiary.model.values import Json

# A unit is about one operation on one value. Kubernetes allows one expression as much.
BUDGET = 1_000_000

Run: TypeAlias = Callable[["Scope"], Json]
Layers: TypeAlias = tuple[Mapping[str, Run], ...]

_NO_POLICY = PolicyRef("", "")
_NONE_PROVIDED: frozenset[tuple[Hashable, str]] = frozenset()


class UnknownName(EvalError):
    """No scope binds this name."""


class Context:
    """One evaluation of one request, shared by all of its scopes."""

    __slots__ = ("_now", "_seed", "answers", "budget", "facts", "memo", "policy", "provided", "request")

    def __init__(self, request: Request, facts: Facts, now: float | None = None, seed: bytes = b"") -> None:
        self.request = request
        self.facts = facts
        self.budget = BUDGET  # what the running rule has left
        self.policy = _NO_POLICY  # whose rule is running
        self.memo: dict[Hashable, Json] = {}  # values derived from the request, shared between rules
        self.answers: dict[Question, Json] = {}  # what the rules have looked up, which redaction must know
        self.provided = _NONE_PROVIDED  # each source of external data, with each value that it has assigned
        self._now = now
        self._seed = seed

    @property
    def now(self) -> float:
        """Seconds since the epoch, frozen so that a rule run again asks the same questions."""
        if self._now is None:
            self._now = time.time()
        return self._now

    @property
    def seed(self) -> bytes:
        """Random bytes, frozen like the time."""
        if not self._seed:
            self._seed = os.urandom(32)
        return self._seed

    def charge(self, cost: int) -> None:
        self.budget -= cost
        if self.budget < 0:
            raise BudgetExceeded

    def lookup(self, query: Query) -> Json:
        """Ask on behalf of the running policy, and so within its namespace."""
        question = Question(query, self.policy.namespace)
        answer = self.answers[question] = self.facts.answer(question)
        return answer

    def namespace_object(self) -> Json:
        """The Namespace that the request's object is in, or None."""
        if not self.request.route.namespaced:
            return None
        query = GetObject("v1", "namespaces", "", self.request.namespace, watched=True)
        try:
            return self.facts.answer(Question(query))
        except NoSource:
            return None

    def about(self, request: Request) -> "Context":
        """The same evaluation, continued on another request, such as a mutated one."""
        other = Context(request, self.facts, self.now, self.seed)
        other.budget, other.policy, other.answers = self.budget, self.policy, self.answers
        other.provided = self.provided
        return other


class Scope(dict[str, Json]):
    """Names and their values. A name that is not here yet is computed, or taken from the parent.

    The outermost scope has `object`, `oldObject`, `request`, `namespaceObject` and `exceptions`.
    """

    __slots__ = ("__weakref__", "context", "parent", "pending")

    context: Context
    parent: "Scope | None"
    pending: Mapping[str, Run]

    def __missing__(self, name: str) -> Json:
        run = self.pending.get(name)
        if run is not None:
            try:
                try:
                    value = run(self)
                except NoSource as error:
                    value = self._stand_in(name, error)
            except EvalError as error:
                # Remembered, or a chain of failing variables would be computed again at every read.
                self.pending = {**self.pending, name: raising(error)}
                raise
        elif self.parent is not None:
            value = self.parent[name]
        else:
            raise UnknownName(f"unknown variable {name}")
        self[name] = value
        return value

    def child(self, values: Mapping[str, Json]) -> "Scope":
        """A scope in which these names hide the outer ones."""
        scope = Scope(values)
        scope.context, scope.parent, scope.pending = self.context, self, _NOTHING
        return scope

    def bind(self, layers: Layers) -> "Scope":
        """A scope with lazy bindings, arranged by `program.layer`."""
        scope = self
        for pending in layers:
            inner = Scope()
            inner.context, inner.parent, inner.pending = self.context, scope, pending
            scope = inner
        return scope

    def _stand_in(self, name: str, error: NoSource) -> Json:
        """Offline, a value that the user supplied stands in for a lookup."""
        if self.parent is None:
            raise error
        try:
            return self.parent[name]
        except UnknownName:
            raise error from None


_NOTHING: Mapping[str, Run] = {}
_BUILT_IN: Mapping[str, Run] = {
    "namespaceObject": lambda scope: scope.context.namespace_object(),
    "exceptions": lambda _: {},
}


def root_scope(context: Context) -> Scope:
    request = context.request
    scope = Scope(object=request.object, oldObject=request.old_object, request=request.raw)
    scope.context, scope.parent, scope.pending = context, None, _BUILT_IN
    return scope


def raising(error: EvalError) -> Run:
    kept = error.detached()

    def run(_: Scope) -> NoReturn:
        raise kept.detached()

    return run
