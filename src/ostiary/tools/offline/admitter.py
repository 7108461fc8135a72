"""Puts subjects to the engine's admission, plans what follows from it, and sorts the results by policy."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from ostiary.engine.active_rule import ActiveRule
from ostiary.engine.admission import BOTH, VALIDATING, Admission, Decision
from ostiary.engine.evaluation import plan, sweep
from ostiary.engine.snapshot import Snapshot
from ostiary.ir.policy import Policy, Rule
from ostiary.ir.summary import Phase
from ostiary.lang.scope import Context
from ostiary.model.lookups import Question
from ostiary.model.request import Request
from ostiary.model.result import Result
from ostiary.model.values import Json, JsonObject
from ostiary.tools.inputs.resources import OfflineSubject
from ostiary.tools.offline.answers import PolicyAnswer, as_shown, changes_of
from ostiary.tools.offline.requests import Requests
from ostiary.tools.offline.rulebook import Rulebook
from ostiary.tools.offline.stand_ins import StandIns, World


class Supplies:
    """Gives each rule its supplied values, and answers its lookups with the stand-ins for its policy."""

    def __init__(self, subject: OfflineSubject, requests: Requests, stand_ins: StandIns) -> None:
        self._subject = subject
        self._requests = requests
        self._stand_ins = stand_ins

    def for_rule(self, policy: Policy, rule: Rule, request: Request) -> Mapping[str, Json]:
        """The engine calls this just before a rule runs."""
        self._running = policy
        return self._requests.names(self._subject, policy, rule, request)

    def answer(self, question: Question) -> Json:
        return self._stand_ins.facts_for(self._running).answer(question)


class RepeatableAnswer(PolicyAnswer, frozen=True, eq=False):
    """An answer, with what it takes to run its rules again."""

    rules: list[ActiveRule]
    context: Context  # about the request as this policy found it
    supplies: Supplies
    was_reached: bool  # nothing is planned for a request that is denied


class Judgement(Struct, frozen=True):
    subject: OfflineSubject
    decision: Decision
    object: Json  # the subject after all mutations
    answers: list[RepeatableAnswer]  # of every policy, in each phase for which it has rules


class _Passage:
    """One request's way through the phases."""

    def __init__(self, sent: Request, decision: Decision) -> None:
        self.sent = sent
        self.decision = decision
        self.contexts: dict[Phase, Context] = {}  # of the phases that were reached
        self.results: dict[tuple[Phase, int], list[Result]] = {}  # also by the identity of the policy's ref

    def note(self, phase: Phase, context: Context, results: list[Result]) -> None:
        self.contexts[phase] = context
        for result in results:
            self.results.setdefault((phase, id(result.policy)), []).append(result)

    def move_past(self, policy: Policy) -> None:
        """The next policy that mutates finds the object as this one left it."""
        if changes := changes_of(self.results.get((Phase.MUTATE, id(policy.ref)), ())):
            context = self.contexts[Phase.MUTATE]
            self.contexts[Phase.MUTATE] = context.about(context.request.with_object(changes[-1].after))


class Admitter:
    def __init__(self, world: World, for_objects: Rulebook, for_payloads: Rulebook | None = None) -> None:
        self._now = world.now
        self._for_objects, self._for_payloads = for_objects, for_payloads or for_objects
        self._catalog = world.catalog()
        self._stand_ins = StandIns(world)
        self._requests = Requests(for_objects.snapshot.policies, world)

    def judge(self, subject: OfflineSubject, halves: Sequence[Phase] = BOTH) -> Judgement:
        """With one half, as for a review that one webhook got, nothing is planned.

        Values may give some policies a request of their own, and those that are off at admission run among
        more rules than the others. Each such variant is admitted, and a policy's answers are taken from its own.
        """
        rulebook = self._for_payloads if subject.is_payload else self._for_objects
        supplies = Supplies(subject, self._requests, self._stand_ins)
        passages: dict[tuple[Snapshot, str], _Passage] = {}

        def passage_with(snapshot: Snapshot, edits: JsonObject) -> _Passage:
            if (key := (snapshot, repr(edits))) not in passages:
                passages[key] = self._admit(snapshot, subject, edits, supplies, halves)
            return passages[key]

        turns = [
            (
                passage_with(rulebook.snapshot_for(policy), self._requests.edits(policy, subject)),
                phase,
                policy,
                rules,
            )
            for phase, policy, rules in rulebook.entries
            if halves is BOTH or phase in halves
        ]
        answers = []
        mutating: dict[Snapshot, _Passage] = {}
        for passage, phase, policy, rules in turns:
            answers.append(self._answer(passage, phase, policy, rules, subject, supplies))
            if phase is Phase.MUTATE:
                for each in passages.values():
                    each.move_past(policy)
                if changes_of(answers[-1].results):
                    mutating[rulebook.snapshot_for(policy)] = passage
        # The object is shown with the changes that were only tried, too.
        shown = (mutating.get(rulebook.snapshot), *mutating.values(), *passages.values())
        passage = next(filter(None, shown), None) or passage_with(rulebook.snapshot, {})
        decision = passage.decision
        mutated = subject.body if decision.object is passage.sent.object else decision.object
        return Judgement(subject, decision, mutated, answers)

    def _admit(
        self,
        snapshot: Snapshot,
        subject: OfflineSubject,
        edits: JsonObject,
        supplies: Supplies,
        halves: Sequence[Phase],
    ) -> _Passage:
        operation, given = self._requests.operation(subject, edits), supplies.for_rule
        sent = Context(self._requests.about(subject, subject.body, operation, edits), supplies, self._now)
        admission = Admission(snapshot, sent, halves, given)
        decision, admitted = admission.finish(), admission.context
        passage = _Passage(sent.request, decision)
        validations = decision.validations
        if halves is BOTH and not (decision.allowed or validations):
            # A mutation's error ended the request. One run should still show all that is wrong.
            validations = Admission(snapshot, admitted, VALIDATING, given).finish().validations
        passage.note(Phase.MUTATE, sent, decision.mutations)
        passage.note(Phase.VALIDATE, admitted, validations)
        if halves is BOTH and (decision.allowed or subject.is_stored):
            trigger = sent if subject.is_stored else admitted
            body = subject.body if trigger.request.object is None else trigger.request.object
            stored = trigger.about(self._requests.about(subject, body, "CREATE", {}))
            passage.note(Phase.PLAN, trigger, plan(snapshot, trigger, given).finish())
            passage.note(Phase.DELETE, stored, sweep(snapshot, stored, given).finish())
        return passage

    def _answer(
        self,
        passage: _Passage,
        phase: Phase,
        policy: Policy,
        rules: list[ActiveRule],
        subject: OfflineSubject,
        supplies: Supplies,
    ) -> RepeatableAnswer:
        results = as_shown(passage.results.get((phase, id(policy.ref)), []), phase, self._catalog)
        context = passage.contexts.get(phase) or passage.contexts[Phase.VALIDATE]
        after = subject.body if context.request.object is None else context.request.object
        if phase is Phase.MUTATE and (changes := changes_of(results)):
            after = changes[-1].after
        return RepeatableAnswer(
            policy, phase, subject, results, after, rules, context, supplies, phase in passage.contexts
        )
