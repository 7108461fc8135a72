"""Runs policies one at a time, in the order of `kyverno test`, which suites assume. It is not a cluster's."""

from collections.abc import Sequence
from functools import partial

from msgspec import Struct

from ostiary.dialects.command_line import conventions_of
from ostiary.engine.evaluation import mutate, plan, sweep, validate
from ostiary.engine.snapshot import Snapshot
from ostiary.ir.effects import Delete, Generate, Mutate, MutateExisting, Validate, VerifyImages
from ostiary.ir.policy import Policy, PolicyException
from ostiary.ir.summary import Phase
from ostiary.lang.scope import Context
from ostiary.model.result import Wording
from ostiary.model.values import Json
from ostiary.tools.inputs.resources import OfflineSubject
from ostiary.tools.offline.answers import PolicyAnswer, as_shown
from ostiary.tools.offline.requests import Requests
from ostiary.tools.offline.rulebook import repeats_a_mutation, with_payload_rules
from ostiary.tools.offline.stand_ins import StandIns, World

_START = {Phase.MUTATE: mutate, Phase.VALIDATE: validate, Phase.PLAN: plan, Phase.DELETE: sweep}


class Turn(Struct, frozen=True):
    """The rules that run together: those with these effects, in the policies that have this wording."""

    wording: Wording
    phase: Phase
    effects: tuple[type, ...]
    sees_mutations: bool = True
    compared_as_one: bool = False  # a test's row expects the object as the turn's last policy left it


_TURNS = (
    Turn(Wording.RULES, Phase.MUTATE, (Mutate,)),
    Turn(Wording.RULES, Phase.PLAN, (MutateExisting,)),
    Turn(Wording.RULES, Phase.MUTATE, (VerifyImages,)),
    Turn(Wording.RULES, Phase.VALIDATE, (Validate, VerifyImages)),
    Turn(Wording.BINDING, Phase.MUTATE, (Mutate,)),
    Turn(Wording.MUTATION, Phase.MUTATE, (Mutate,), compared_as_one=True),
    Turn(Wording.MUTATION, Phase.PLAN, (MutateExisting,), sees_mutations=False),
    Turn(Wording.CONSTRAINT, Phase.MUTATE, (Mutate,)),
    Turn(Wording.BINDING, Phase.VALIDATE, (Validate,)),
    Turn(Wording.POLICY, Phase.VALIDATE, (Validate,)),
    Turn(Wording.CONSTRAINT, Phase.VALIDATE, (Validate,)),
    Turn(Wording.POLICY, Phase.PLAN, (Generate,)),
    Turn(Wording.RULES, Phase.PLAN, (Generate,)),
    Turn(Wording.POLICY, Phase.MUTATE, (VerifyImages,)),
    Turn(Wording.POLICY, Phase.VALIDATE, (VerifyImages,)),
    Turn(Wording.POLICY, Phase.DELETE, (Delete,), sees_mutations=False),
    Turn(Wording.RULES, Phase.DELETE, (Delete,), sees_mutations=False),
)


class TurnAnswer(PolicyAnswer, frozen=True, eq=False):
    turn: Turn


class KyvernoOrder:
    def __init__(
        self, policies: Sequence[Policy], exceptions: Sequence[PolicyException], world: World
    ) -> None:
        self._exceptions = exceptions
        self._has_targets = bool(world.targets)
        self._stand_ins = StandIns(world)
        self._catalog = world.catalog()
        self._requests = Requests(policies, world)
        self._for_objects = self._in_turns(policies)
        self._for_payloads = self._in_turns(list(map(with_payload_rules, policies)))

    def evaluate(self, subject: OfflineSubject, operation: str = "") -> list[TurnAnswer]:
        """`operation` beats the one in the values."""
        answers = []
        current = subject.body
        for turn, policy, view in self._for_payloads if subject.is_payload else self._for_objects:
            asked = operation or self._requests.operation(subject, self._requests.variables(policy, subject))
            body = current if turn.sees_mutations else subject.body
            run = partial(self._answer, turn, policy, view, subject, body, asked)
            answer = run(asked if asked in ("UPDATE", "DELETE") else "CREATE")
            if not answer.results and asked == "CONNECT":
                # Kyverno matches it as a CREATE, which leaves a rule for CONNECT alone untested.
                answer = run("CONNECT")
            answers.append(answer)
            if turn.phase is Phase.MUTATE:
                current = answer.after
        return answers

    def _in_turns(self, policies: Sequence[Policy]) -> list[tuple[Turn, Policy, Snapshot]]:
        whole = [(policy, Snapshot([policy], self._exceptions)) for policy in policies]
        return [
            (turn, policy, view)
            for turn in _TURNS
            for policy, snapshot in whole
            if policy.wording is turn.wording and (view := self._view(snapshot, turn)).rules
        ]

    def _view(self, snapshot: Snapshot, turn: Turn) -> Snapshot:
        return snapshot.where(
            lambda policy, rule: (
                isinstance(rule.effect, turn.effects)
                and (self._has_targets or not repeats_a_mutation(policy, rule))
            )
        )

    def _answer(
        self,
        turn: Turn,
        policy: Policy,
        view: Snapshot,
        subject: OfflineSubject,
        body: Json,
        operation: str,
        matched_as: str,
    ) -> TurnAnswer:
        variables = self._requests.variables(policy, subject)
        if conventions_of(policy.ref).reads_values:
            variables = variables | {"request.operation": operation}
        matched_as = "CREATE" if turn.phase is Phase.DELETE else matched_as
        request = self._requests.about(subject, body, matched_as, variables)
        context = Context(request, self._stand_ins.facts_for(policy))
        given = partial(self._requests.names, subject)
        evaluation = _START[turn.phase](view, context, given)
        results = as_shown(evaluation.finish(), turn.phase, self._catalog)
        after = evaluation.object if turn.phase is Phase.MUTATE and evaluation.object is not None else body
        return TurnAnswer(policy, turn.phase, subject, results, after, turn)
