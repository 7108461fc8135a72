"""Decides a request as an API server does with Ostiary's two webhooks: mutate, then validate what came of it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeAlias

from msgspec.structs import astuple

from ostiary.engine.evaluation import Evaluation, Options, mutate, validate
from ostiary.engine.snapshot import Snapshot
from ostiary.engine.verdict import Subject, Verdict, decide
from ostiary.ir.policy import Policy, Rule
from ostiary.ir.summary import Phase
from ostiary.lang.scope import Context
from ostiary.model.lookups import FactNeeded, Facts, Question
from ostiary.model.request import Request
from ostiary.model.result import Action, PolicyRef, Result, Status
from ostiary.model.values import Json

Given: TypeAlias = Callable[[Policy, Rule, Request], Mapping[str, Json]]

MUTATING = (Phase.MUTATE,)
VALIDATING = (Phase.VALIDATE,)
BOTH = MUTATING + VALIDATING


class Decision(Verdict, frozen=True, kw_only=True):
    """`object` is the request's, after every mutation."""

    object: Json
    mutations: list[Result]
    validations: list[Result]

    @property
    def results(self) -> list[Result]:
        return self.mutations + self.validations


class Admission:
    """One request on its way to a Decision. Each webhook runs one half."""

    def __init__(
        self, snapshot: Snapshot, context: Context, halves: Sequence[Phase] = BOTH, given: Given | None = None
    ) -> None:
        self._snapshot, self._request, self._later = snapshot, context.request, list(halves)
        self._options = Options(
            given=given and (lambda policy, rule: given(policy, rule, self.context.request))
        )
        self._results: dict[Phase, list[Result]] = {Phase.MUTATE: [], Phase.VALIDATE: []}
        self._current = self._start(context)

    @property
    def context(self) -> Context:
        return self._current.context

    @property
    def running(self) -> PolicyRef:
        return self._current.running

    def advance(self) -> list[Question]:
        while not (questions := self._current.advance()):
            if not self._later or any(Action.DENY in each.actions for each in self._current.results):
                break
            self._current = self._start(self.context)
        return questions

    def finish(self) -> Decision:
        if questions := self.advance():
            raise FactNeeded(questions[0])
        request = self._request
        mutations, validations = self._results.values()
        verdict = decide(
            mutations + validations, Subject(request.route.kind, request.namespace, request.name)
        )
        return Decision(
            *astuple(verdict), object=self._current.object, mutations=mutations, validations=validations
        )

    def statuses(self) -> Iterator[tuple[PolicyRef, str, Status]]:
        return ((each.policy, each.rule, each.status) for half in self._results.values() for each in half)

    def _start(self, context: Context) -> Evaluation:
        phase = self._later.pop(0)
        evaluation = (mutate if phase is Phase.MUTATE else validate)(self._snapshot, context, self._options)
        self._results[phase] = evaluation.results
        return evaluation


def admit(
    snapshot: Snapshot,
    request: Request,
    facts: Facts,
    *,
    now: float | None = None,
    seed: bytes = b"",
    given: Given | None = None,
) -> Decision:
    """Decide with facts that answer at once."""
    return Admission(snapshot, Context(request, facts, now, seed), BOTH, given).finish()
