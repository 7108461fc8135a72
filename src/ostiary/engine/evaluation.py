"""Runs one phase's rules against a request, pausing for the facts that they need."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from math import inf
from operator import attrgetter, itemgetter, length_hint
from time import monotonic
from typing import TypeAlias

from msgspec import Struct

from ostiary.engine.active_rule import RoutedRule
from ostiary.engine.fast_path import Notes
from ostiary.engine.results import gave_up
from ostiary.engine.route_rules import RouteRules
from ostiary.engine.rule_run import RuleRun
from ostiary.engine.snapshot import Snapshot
from ostiary.engine.stopwatch import Stopwatch
from ostiary.ir.effects import Mutate
from ostiary.ir.policy import Policy, Rule
from ostiary.ir.summary import Phase
from ostiary.lang.scope import Context, root_scope
from ostiary.model.lookups import FactNeeded, Question
from ostiary.model.request import Request
from ostiary.model.result import Change, PolicyRef, Result, Status
from ostiary.model.values import Json

# Gives the names beneath a rule's bindings, just before it runs on the request as mutated so far.
Given: TypeAlias = Callable[[Policy, Rule, Request], Mapping[str, Json]]

_place = attrgetter("place")


class Paused(Exception):
    """An evaluation's time is up, between two rules. The next `advance` goes on from there."""


class _Round(Struct):
    """One try at each rule that needs a full run."""

    rules: Iterator[RoutedRule]
    is_repeat: bool
    waiting: list[RoutedRule] = []
    questions: list[Question] = []


class Evaluation:
    """Rules that do not depend on each other, so that their facts can be fetched together.

    `results` are those of the rules that ran in full, and `notes` tell of the others.
    """

    __slots__ = (
        "_decided",
        "_given",
        "_round",
        "_scope",
        "_steps",
        "_stopwatch",
        "_waiting",
        "context",
        "notes",
        "results",
        "rules",
    )

    def __init__(
        self,
        rules: RouteRules,
        context: Context,
        given: Given | None = None,
        stopwatch: Stopwatch | None = None,
        word_audits: bool = True,
    ) -> None:
        if given and rules.steps:
            raise ValueError("values can be given only to the rules of a plain snapshot")
        self.rules = rules
        self.context = context
        self.results: list[Result] = []
        self.notes = Notes(word_audits)
        self._given = given
        self._stopwatch = stopwatch
        self._scope = root_scope(context)
        self._steps = iter(rules.steps)
        self._waiting: Sequence[RoutedRule] | None = None  # for a full run; known after the last step
        self._round: _Round | None = None
        self._decided: tuple[PolicyRef, ...] = ()  # policies that stop at their first rule, and have

    @property
    def object(self) -> Json:
        """The request's object, with the mutations so far."""
        return self.context.request.object

    @property
    def running(self) -> PolicyRef:
        """The policy whose rule is running, or ran last."""
        return self.context.policy

    @property
    def unfinished(self) -> list[PolicyRef]:
        """The policies that wait for facts."""
        return list(dict.fromkeys(routed.policy for routed in self._waiting or ()))

    def advance(self, pause_at: float = inf) -> list[Question]:
        """Run what can run. Answer the returned questions in the context's facts, then call again.

        Raises Paused if rules are left once the monotonic clock has passed `pause_at`.
        """
        if self._waiting is None:
            for step in self._steps:
                step.run(self._scope, self.notes, self._stopwatch)
                if length_hint(self._steps) and monotonic() > pause_at:
                    raise Paused
            plain, unsettled = self.rules.plain, self.notes.unsettled
            self._waiting = sorted((*plain, *unsettled), key=_place) if unsettled else plain
        return self._run_in_full(self._waiting, pause_at) if self._waiting else []

    def finish(self) -> list[Result]:
        """Run to the end, with facts that answer at once."""
        if questions := self.advance():
            raise FactNeeded(questions[0])
        return self.results

    def statuses(self) -> Iterator[tuple[PolicyRef, str, Status]]:
        """Each rule's name and status once it has finished, whether or not it has a result."""
        settled, unsettled = dict(self.notes.settled), self.notes.unsettled
        for routed in self.rules.fast:
            if routed not in unsettled and (status := settled.get(routed, Status.PASS)):
                yield routed.policy, routed.active.rule.name, status
        for result in self.results:
            yield result.policy, result.rule, result.status

    def all_results(self) -> list[Result]:
        """`results`, and those of the audited faults that the fast path worded, in the rules' order."""
        if not self.notes.worded:
            return self.results
        placed = [(self.rules.place_of(result), result) for result in self.results]
        return [result for _, result in sorted(self.notes.worded + placed, key=itemgetter(0))]

    def _run_in_full(self, rules: Sequence[RoutedRule], pause_at: float) -> list[Question]:
        current = self._round = self._round or _Round(iter(rules), bool(self.results))
        waiting, questions = current.waiting, current.questions
        for routed in current.rules:
            if waiting and (
                routed.active.relies_on_others
                or (routed.active.policy.first_rule_only and waiting[-1].policy == routed.policy)
            ):
                waiting.append(routed)
                continue
            try:
                self._keep(routed, self._run(routed))
            except FactNeeded as need:
                waiting.append(routed)
                if need.question not in questions:
                    questions.append(need.question)
            if length_hint(current.rules) and monotonic() > pause_at:
                raise Paused
        self._waiting, self._round = waiting, None
        if current.is_repeat and not waiting:
            self.results.sort(key=self.rules.place_of)
        return questions

    def _run(self, routed: RoutedRule) -> list[Result]:
        if routed.policy in self._decided:
            return []
        active = routed.active
        given = self._given(active.policy, active.rule, self.context.request) if self._given else {}
        try:
            if spent := self.notes.unsettled.get(routed):
                return [gave_up(active, self.context, spent)]
            return RuleRun(active, self.rules.phase, self._scope, given).results(routed.residual)
        finally:
            if self._stopwatch:
                self._stopwatch.lap(routed)

    def _keep(self, routed: RoutedRule, results: list[Result]) -> None:
        self.results += results
        if routed.active.policy.first_rule_only and any(
            result.status in (Status.PASS, Status.FAIL) for result in results
        ):
            self._decided += (routed.policy,)


class Mutation(Evaluation):
    """Rules in a chain, each matching and editing the object as the last one left it.

    After the last edit, and before images are pinned, each reinvocable rule runs once more if the object
    has changed since it ran.
    """

    __slots__ = ("_chain", "_changes", "_changes_seen", "_position")

    def __init__(
        self,
        rules: RouteRules,
        context: Context,
        given: Given | None = None,
        stopwatch: Stopwatch | None = None,
        word_audits: bool = True,
    ) -> None:
        super().__init__(rules, context, given, stopwatch, word_audits)
        matched = rules.all if context.request.object is not None else ()
        edits = [routed for routed in matched if isinstance(routed.active.rule.effect, Mutate)]
        again = [routed for routed in edits if getattr(routed.active.rule.effect, "reinvoke", False)]
        self._chain = [*edits, *again, *matched[len(edits) :]]
        self._position = 0
        self._changes = 0
        self._changes_seen: dict[RoutedRule, int] = {}

    @property
    def unfinished(self) -> list[PolicyRef]:
        return list(dict.fromkeys(routed.policy for routed in self._chain[self._position :]))

    def advance(self, pause_at: float = inf) -> list[Question]:
        while self._position < len(self._chain):
            routed = self._chain[self._position]
            seen = self._changes_seen.get(routed)
            if seen != self._changes:
                try:
                    results = self._run(routed)
                except FactNeeded as need:
                    return [need.question]
                self._commit(results)
                self._changes_seen[routed] = self._changes
                # Pinning an image reports nothing: the same rule gives its result when it validates.
                if isinstance(routed.active.rule.effect, Mutate):
                    self._keep(
                        routed, [each for each in results if seen is None or each.plans or each.actions]
                    )
            self._position += 1
            if monotonic() > pause_at and self._position < len(self._chain):
                raise Paused
        return []

    def _commit(self, results: list[Result]) -> None:
        changes = [plan for result in results for plan in result.plans if isinstance(plan, Change)]
        if changes:
            self.context = self.context.about(self.context.request.with_object(changes[-1].after))
            self._scope = root_scope(self.context)
            self._changes += 1


def validate(snapshot: Snapshot, context: Context, given: Given | None = None) -> Evaluation:
    return Evaluation(_rules(snapshot, Phase.VALIDATE, context.request), context, given)


def mutate(snapshot: Snapshot, context: Context, given: Given | None = None) -> Evaluation:
    """Each rule that changed the object gives a pass with a Change; `object` has them all."""
    return Mutation(_rules(snapshot, Phase.MUTATE, context.request), context, given)


def plan(snapshot: Snapshot, context: Context, given: Given | None = None) -> Evaluation:
    """Work out what the request's object triggers: objects to generate, and others to change."""
    return Evaluation(_rules(snapshot, Phase.PLAN, context.request), context, given)


def sweep(snapshot: Snapshot, context: Context, given: Given | None = None) -> Evaluation:
    """Run the deleting rules: a pass means that the request's object is to go."""
    return Evaluation(_rules(snapshot, Phase.DELETE, context.request), context, given)


def _rules(snapshot: Snapshot, phase: Phase, request: Request) -> RouteRules:
    return snapshot.on_route(phase, request.route, request.namespace)
