"""Evaluates a snapshot's rules against a request, pausing for the facts that they need."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import attrgetter
from time import perf_counter

from msgspec import Struct

from ostiary.backends.python.compiled import SKIPPED, UNMATCHED, Failed
from ostiary.engine.active_rule import ActiveRule
from ostiary.engine.rule_run import RuleRun
from ostiary.engine.shortcut import no_shortcut
from ostiary.engine.sieve import RoutedRule
from ostiary.engine.snapshot import Snapshot
from ostiary.ir.effects import Mutate
from ostiary.ir.policy import Policy, Rule
from ostiary.ir.summary import Phase
from ostiary.lang.scope import BUDGET, Context, root_scope
from ostiary.model.errors import BudgetExceeded, EvalError
from ostiary.model.lookups import FactNeeded, Question
from ostiary.model.result import Change, PolicyRef, Result, Status
from ostiary.model.values import Json

_QUIET = (Status.PASS, Status.SKIP)
_place = attrgetter("place")


class Options(Struct, frozen=True):
    """Without `keep_passes`, passes and skips are only counted, unless they carry something more."""

    keep_passes: bool = True
    timed: bool = False  # add each rule's time to its tally and to `timings`
    given: Callable[[Policy, Rule], Mapping[str, Json]] | None = None  # names beneath a rule's bindings
    keep_audits: bool = True  # if not, nor `keep_passes`, a fault that is only audited may just be counted


_DEFAULTS = Options()


class Evaluation:
    """Rules that do not depend on each other, so that their facts can be fetched together."""

    __slots__ = (
        "_decided",
        "_options",
        "_phase",
        "_scope",
        "_sieve",
        "_waiting",
        "context",
        "results",
        "timings",
    )

    def __init__(self, snapshot: Snapshot, phase: Phase, context: Context, options: Options) -> None:
        self.context = context
        self.results: list[Result] = []
        self.timings: list[tuple[PolicyRef, str, float]] = []
        self._phase = phase
        self._options = options
        self._scope = root_scope(context)
        self._sieve = snapshot.sieve(phase, context.request.route)
        self._waiting: Sequence[RoutedRule] = self._sieve.rules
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
        return list(dict.fromkeys(routed.policy for routed in self._waiting))

    def head_start(self) -> Iterator[bool]:
        """Try the fast paths a few rules at a time, ahead of `advance`.

        Evaluations that take turns at this find the rules' code still in the processor's caches.
        """
        options, left = self._options, []
        if not (options.keep_passes or options.given or options.timed):
            for sieve in self._sieve.slices:
                left += self._try_shortcuts(sieve.sift(self._scope))
                yield True
            self._waiting = [routed._replace(shortcut=no_shortcut) for routed in sorted(left, key=_place)]

    def advance(self) -> list[Question]:
        """Run what can run. Answer the returned questions in the context's facts, then call again."""
        rules, options = self._waiting, self._options
        if not (options.keep_passes or options.given):
            if options.timed:
                rules = self._try_timed(rules)
            else:
                if rules is self._sieve.rules:
                    rules = self._sieve.sift(self._scope)
                rules = rules and sorted(self._try_shortcuts(rules), key=_place)
        self._waiting = ()
        if not rules:
            return []
        out_of_turn = bool(self.results)
        questions: list[Question] = []
        waiting: list[RoutedRule] = []
        for routed in rules:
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
        self._waiting = waiting
        if out_of_turn and not waiting:
            self._restore_order()
        return questions

    def finish(self) -> list[Result]:
        """Run to the end, with facts that answer at once."""
        if questions := self.advance():
            raise FactNeeded(questions[0])
        return self.results

    def _try_shortcuts(self, rules: Sequence[RoutedRule]) -> list[RoutedRule]:
        """Return the rules that need a full run."""
        context, scope = self.context, self._scope
        counts_audits = not self._options.keep_audits and context.request.object is not None
        left = []
        for routed in rules:
            context.budget = BUDGET
            context.policy = routed[1]
            try:
                verdict = routed[0](scope)
            except EvalError:
                # With two conditions, the second might yet be false.
                if counts_audits and routed.only_audits and len(routed.active.rule.conditions) < 2:
                    routed.tally.errors += 1
                    continue
                verdict = None
            except (Exception, FactNeeded):
                verdict = None
            except BudgetExceeded as error:  # Too costly to run twice.
                run = RuleRun(routed.active, self._phase, scope, {})
                try:
                    self._keep(routed, [run.gave_up(error)])
                    continue
                except FactNeeded:
                    verdict = None
            if verdict is True:
                routed[2].passed += 1
            elif verdict is SKIPPED:
                routed[2].skipped += 1
            elif counts_audits and routed.only_audits and (verdict is False or isinstance(verdict, Failed)):
                routed[2].failed += 1
            elif verdict is not UNMATCHED:
                left.append(routed)
        return left

    def _try_timed(self, rules: Sequence[RoutedRule]) -> list[RoutedRule]:
        left: list[RoutedRule] = []
        for routed in rules:
            started = perf_counter()
            unsettled = self._try_shortcuts((routed,))
            self._clock(routed, started, finished=not unsettled)
            left += unsettled
        return left

    def _run(self, routed: RoutedRule) -> list[Result]:
        if routed.policy in self._decided:
            return []
        active, options = routed.active, self._options
        given = options.given(active.policy, active.rule) if options.given else {}
        run = RuleRun(active, self._phase, self._scope, given)
        if not options.timed:
            return run.results(routed.residual)
        started, finished = perf_counter(), False
        try:
            results = run.results(routed.residual)
            finished = True
        finally:
            self._clock(routed, started, finished)
        return results

    def _clock(self, routed: RoutedRule, started: float, finished: bool) -> None:
        seconds = perf_counter() - started
        routed.tally.seconds += seconds
        routed.tally.timed += finished
        self.timings.append((routed.policy, routed.active.rule.name, seconds))

    def _keep(self, routed: RoutedRule, results: list[Result]) -> None:
        for result in results:
            routed.tally.count(result.status)
            if routed.active.policy.first_rule_only and result.status in (Status.PASS, Status.FAIL):
                self._decided += (routed.policy,)
            notable = (
                result.status not in _QUIET or result.exceptions or result.audit_annotations or result.plans
            )
            if notable or self._options.keep_passes:
                self.results.append(result)

    def _restore_order(self) -> None:
        position = {(routed.policy, routed.active.rule.name): routed.place for routed in self._sieve.rules}
        self.results.sort(key=lambda result: position[result.policy, result.rule])


class Mutation(Evaluation):
    """Rules in a chain, each matching and editing the object as the last one left it.

    After the last edit, and before images are pinned, each reinvocable rule runs once more if the object
    has changed since it ran.
    """

    __slots__ = ("_changes", "_changes_seen", "_position")

    def __init__(self, snapshot: Snapshot, context: Context, options: Options) -> None:
        super().__init__(snapshot, Phase.MUTATE, context, options)
        rules = self._sieve.rules if context.request.object is not None else ()
        edits = [routed for routed in rules if isinstance(routed.active.rule.effect, Mutate)]
        again = [routed for routed in edits if getattr(routed.active.rule.effect, "reinvoke", False)]
        self._waiting = [*edits, *again, *rules[len(edits) :]]
        self._position = 0
        self._changes = 0
        self._changes_seen: dict[ActiveRule, int] = {}

    @property
    def unfinished(self) -> list[PolicyRef]:
        return list(dict.fromkeys(routed.policy for routed in self._waiting[self._position :]))

    def advance(self) -> list[Question]:
        while self._position < len(self._waiting):
            routed = self._waiting[self._position]
            seen = self._changes_seen.get(routed.active)
            if seen != self._changes:
                try:
                    results = self._run(routed)
                except FactNeeded as need:
                    return [need.question]
                self._commit(results)
                self._changes_seen[routed.active] = self._changes
                # Pinning an image reports nothing: the same rule gives its result when it validates.
                if isinstance(routed.active.rule.effect, Mutate):
                    self._keep(
                        routed, [each for each in results if seen is None or each.plans or each.actions]
                    )
            self._position += 1
        return []

    def _commit(self, results: list[Result]) -> None:
        changes = [plan for result in results for plan in result.plans if isinstance(plan, Change)]
        if changes:
            self.context = self.context.about(self.context.request.with_object(changes[-1].after))
            self._scope = root_scope(self.context)
            self._changes += 1


def validate(snapshot: Snapshot, context: Context, options: Options = _DEFAULTS) -> Evaluation:
    return Evaluation(snapshot, Phase.VALIDATE, context, options)


def mutate(snapshot: Snapshot, context: Context, options: Options = _DEFAULTS) -> Evaluation:
    """Each rule that changed the object gives a pass with a Change; `object` has them all."""
    return Mutation(snapshot, context, options)


def plan(snapshot: Snapshot, context: Context, options: Options = _DEFAULTS) -> Evaluation:
    """Work out what the request's object triggers: objects to generate, and others to change."""
    return Evaluation(snapshot, Phase.PLAN, context, options)


def sweep(snapshot: Snapshot, context: Context, options: Options = _DEFAULTS) -> Evaluation:
    """Run the deleting rules: a pass means that the request's object is to go."""
    return Evaluation(snapshot, Phase.DELETE, context, options)
