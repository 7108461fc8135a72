"""Runs a set of policies on one subject, one policy at a time, in the order of Kyverno's command line."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from ostiary.engine.evaluation import Evaluation, Options, mutate, plan, sweep, validate
from ostiary.engine.snapshot import Snapshot
from ostiary.facts.tenancy import OutOfBounds, check_target
from ostiary.ir.effects import Delete, Generate, Mutate, MutateExisting, Validate, VerifyImages
from ostiary.ir.match import EVERYTHING
from ostiary.ir.policy import Policy, PolicyException, Rule
from ostiary.ir.summary import Phase
from ostiary.lang.jmespath.names import SUPPLIED
from ostiary.lang.scope import Context
from ostiary.model.request import Request, request_for
from ostiary.model.result import Change, Creation, Result, Status
from ostiary.model.values import Json, JsonObject, dig
from ostiary.tools.inputs.policies import dialect_of
from ostiary.tools.inputs.resources import Subject, identify
from ostiary.tools.inputs.values import Values, overlay
from ostiary.tools.plurals import NamedPlurals
from ostiary.tools.stand_ins import StandIns, World

_START = {Phase.MUTATE: mutate, Phase.VALIDATE: validate, Phase.PLAN: plan, Phase.DELETE: sweep}


class Stage(Struct, frozen=True):
    dialect: str
    phase: Phase
    effects: tuple[type, ...]
    sees_mutations: bool = True


_STAGES = (
    Stage("classic", Phase.MUTATE, (Mutate,)),
    Stage("classic", Phase.PLAN, (MutateExisting,)),
    Stage("classic", Phase.MUTATE, (VerifyImages,)),
    Stage("classic", Phase.VALIDATE, (Validate, VerifyImages)),
    Stage("native", Phase.MUTATE, (Mutate,)),
    Stage("policies", Phase.MUTATE, (Mutate,)),
    Stage("policies", Phase.PLAN, (MutateExisting,), sees_mutations=False),
    Stage("gatekeeper", Phase.MUTATE, (Mutate,)),
    Stage("native", Phase.VALIDATE, (Validate,)),
    Stage("policies", Phase.VALIDATE, (Validate,)),
    Stage("gatekeeper", Phase.VALIDATE, (Validate,)),
    Stage("policies", Phase.PLAN, (Generate,)),
    Stage("classic", Phase.PLAN, (Generate,)),
    Stage("policies", Phase.MUTATE, (VerifyImages,)),
    Stage("policies", Phase.VALIDATE, (VerifyImages,)),
    Stage("policies", Phase.DELETE, (Delete,), sees_mutations=False),
    Stage("classic", Phase.DELETE, (Delete,), sees_mutations=False),
)


class Answer(Struct, frozen=True, eq=False):
    """What one policy's rules of one stage made of a subject. With no results, none of them applied."""

    policy: Policy
    stage: Stage
    subject: Subject
    results: list[Result]
    after: Json  # the object, with the mutations so far
    # What it takes to look at the evaluation again.
    snapshot: Snapshot
    context: Context
    given: Callable[[Rule, Request], Mapping[str, Json]]

    def status_of(self, result: Result) -> Status:
        """The status as reports show it."""
        return Status.WARN if result.status is Status.FAIL and not self.policy.scored else result.status


def generated_by(results: Iterable[Result]) -> list[JsonObject]:
    return [each.object for result in results for each in result.plans if isinstance(each, Creation)]


def changes_of(results: Iterable[Result]) -> list[Change]:
    return [each for result in results for each in result.plans if isinstance(each, Change)]


class Evaluator:
    def __init__(
        self,
        policies: Sequence[Policy],
        exceptions: Sequence[PolicyException],
        world: World,
        values: Values,
        user: JsonObject,
    ) -> None:
        self._stand_ins = StandIns(world)
        self._catalog = world.catalog()
        self._values = values
        self._user = user
        self._now = world.now
        self._plurals = NamedPlurals(policies)
        self._values_replace_lookups = not (
            world.connected or world.outside or world.mocks.calls or world.mocks.entries
        )
        whole = [(policy, Snapshot([policy], exceptions)) for policy in policies]
        self._turns = [
            (stage, policy, view)
            for stage in _STAGES
            for policy, snapshot in whole
            if dialect_of(policy.ref) == stage.dialect and (view := _view(snapshot, stage)).rules
            if world.targets or not _only_repeats_itself(policy, stage)
        ]

    def evaluate(self, subject: Subject, operation: str = "", only: Phase | None = None) -> list[Answer]:
        """Give each policy's answers, or those of one phase. `operation` beats the one in the values."""
        answers = []
        current = subject.body
        for stage, policy, snapshot in self._turns:
            if only not in (None, stage.phase):
                continue
            view = _for_payloads(snapshot, stage) if subject.is_payload else snapshot
            if view is None:
                continue
            body = current if stage.sees_mutations else subject.body
            answer = self._answer(stage, policy, view, subject, body, operation)
            if not answer.results and self._operation(stage, policy, subject, operation) == "CONNECT":
                # Kyverno matches it as a CREATE, which leaves a rule for CONNECT alone untested.
                answer = self._answer(stage, policy, view, subject, body, operation, connecting=True)
            answers.append(answer)
            if stage.phase is Phase.MUTATE:
                current = answers[-1].after
        return answers

    def _variables(self, stage: Stage, policy: Policy, subject: Subject) -> JsonObject:
        own = self._values.by_resource.get((policy.ref.name, subject.identity.name), {})
        return self._values.everywhere | own if stage.dialect == "classic" else {}

    def _operation(self, stage: Stage, policy: Policy, subject: Subject, asked: str) -> str:
        variables = self._values.everywhere | self._variables(stage, policy, subject)
        return asked or dig(subject.request, "operation") or variables.get("request.operation") or "CREATE"

    def _answer(
        self,
        stage: Stage,
        policy: Policy,
        snapshot: Snapshot,
        subject: Subject,
        body: Json,
        operation: str,
        *,
        connecting: bool = False,
    ) -> Answer:
        values, variables = self._values, self._variables(stage, policy, subject)
        operation = self._operation(stage, policy, subject, operation)
        if stage.dialect == "classic":
            variables = variables | {"request.operation": operation}
        as_itself = stage.phase is not Phase.DELETE and (connecting or operation in ("UPDATE", "DELETE"))
        request = self._request(body, subject, operation if as_itself else "CREATE")
        names = overlay({"request": request.raw}, variables)
        request = _edited(request, names.pop("request"))

        def given(rule: Rule, current: Request) -> Mapping[str, Json]:
            written_as = (policy.ref.name, rule.generated_from or rule.name)
            own = values.by_rule.get((policy.ref.name, rule.name)) or values.by_rule.get(written_as)
            if stage.dialect != "classic" or not (own or names):
                return names
            merged = overlay(names | {"request": current.raw}, own or {})
            if merged["request"] is current.raw:
                del merged["request"]
            return merged | {SUPPLIED: list(merged)} if self._values_replace_lookups else merged

        context = Context(request, self._stand_ins.facts_for(policy), self._now)
        options = Options(given=lambda _, rule: given(rule, evaluation.context.request))
        evaluation: Evaluation = _START[stage.phase](snapshot, context, options)
        results = evaluation.finish()
        if stage.phase is Phase.VALIDATE:
            results = _one_per_rule(results)
        elif stage.phase is Phase.PLAN:
            results = list(map(self._within_bounds, results))
        after = evaluation.object if stage.phase is Phase.MUTATE and evaluation.object is not None else body
        return Answer(policy, stage, subject, results, after, snapshot, context, given)

    def _within_bounds(self, result: Result) -> Result:
        """The controller refuses what a namespaced policy plans outside its namespace."""
        changed = (body for each in changes_of([result]) for body in (each.before, each.after))
        try:
            for own in map(identify, (*generated_by([result]), *changed)):
                namespaced = self._catalog.of_kind(own.api_version, own.kind).namespaced
                check_target(result.policy.namespace, own.kind, own.namespace, namespaced=namespaced)
        except OutOfBounds as error:
            return replace(result, status=Status.ERROR, message=str(error), plans=())
        return result

    def _request(self, body: Json, subject: Subject, operation: str) -> Request:
        if subject.is_payload:
            return request_for({}).with_object(body)
        if subject.request is not None:
            request = Request(subject.request)
            return request if request.object is None else request.with_object(body)
        identity = subject.identity
        resource = self._plurals.corrected(self._catalog.of_kind(identity.api_version, identity.kind))
        subresource = self._values.subresources.get((identity.api_version, identity.kind))
        return request_for(
            body,
            operation,
            user=self._user,
            resource=subresource.parent if subresource else resource,
            subresource=subresource.name if subresource else "",
        )


def _view(snapshot: Snapshot, stage: Stage) -> Snapshot:
    return snapshot.where(lambda _, rule: isinstance(rule.effect, stage.effects))


def _for_payloads(snapshot: Snapshot, stage: Stage) -> Snapshot | None:
    """A DeletingPolicy has no JSON mode, and judges any payload by its conditions alone."""
    (policy,) = snapshot.policies
    if (stage.dialect, stage.phase) != ("policies", Phase.DELETE):
        return snapshot if policy.triggers.payload else None
    rules = tuple(replace(rule, match=EVERYTHING) for rule in policy.rules)
    return Snapshot([replace(policy, rules=rules)], snapshot.exceptions)


def _only_repeats_itself(policy: Policy, stage: Stage) -> bool:
    """With no targets, a MutatingPolicy for both new and existing objects would run twice on one object."""
    mutates = any(isinstance(rule.effect, Mutate) for rule in policy.rules)
    return mutates and stage.dialect == "policies" and MutateExisting in stage.effects


def _edited(request: Request, raw: Json) -> Request:
    """Values edit the objects before matching; the rest of the request changes only as a variable."""
    if raw is request.raw:
        return request
    objects = {key: dig(raw, key) for key in ("object", "oldObject") if request.raw.get(key) is not None}
    edited = Request(request.raw | objects)
    edited.raw = raw if isinstance(raw, dict) else edited.raw
    return edited


def _one_per_rule(results: list[Result]) -> list[Result]:
    """A rule that finds several faults counts once, with all of their messages."""
    merged: dict[str, Result] = {}
    for result in results:
        first = merged.get(result.rule)
        merged[result.rule] = (
            replace(first, message=f"{first.message}; {result.message}") if first else result
        )
    return list(merged.values())
