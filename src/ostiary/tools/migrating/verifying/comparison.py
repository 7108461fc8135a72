"""Runs a classic policy and what it became on the same requests, and tells where they differ."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from ostiary.analysis.chance import chance_draws
from ostiary.dialects.compiler import compile_documents
from ostiary.documents.document import Document
from ostiary.engine.evaluation import mutate, plan, sweep, validate
from ostiary.engine.snapshot import Snapshot
from ostiary.ir.effects import Generate
from ostiary.lang.scope import Context
from ostiary.model.lookups import Facts, GetObject, LookupFailed, NoSource, Question
from ostiary.model.request import Request
from ostiary.model.result import Action, Result, Status
from ostiary.model.values import Json, JsonObject, dig, equal
from ostiary.tools.inputs.resources import namespace_named
from ostiary.tools.migrating.writing.migrations import Migration
from ostiary.tools.offline.answers import generated_by

SEED, NOW = b"migrate", 1.8e9


class Consequences(Struct, frozen=True):
    """All that a policy does to a request. Whether it passed or was skipped makes no difference."""

    verdicts: dict[str, str]  # by classic rule, for those that object
    mutated: Json
    generated: list[Json]
    deleted: bool


class Divergence(Struct, frozen=True):
    request: Request | None  # None where it is about several together
    what: str
    before: Json
    after: Json


class SideBySide:
    def __init__(self, policy: Migration, exceptions: Sequence[Migration] = ()) -> None:
        converted = [each for each in exceptions if not each.refusals]
        original, excusing = policy.policy, [each.exception for each in converted]
        self._old = Snapshot([original], excusing)
        self._new = snapshot_of(body for each in (policy, *converted) for body in each.documents)
        self._rule_of = {
            body["metadata"]["name"]: rule.rule for rule in policy.rules for body in rule.documents
        }
        self._is_random = any(chance_draws(original.rules))
        self.generating = {rule.name for rule in original.rules if isinstance(rule.effect, Generate)}
        self.fails_closed = original.fail_closed

    def rule_of(self, converted_policy: str) -> str:
        return self._rule_of[converted_policy]

    def original_effect(self, request: Request, facts: Facts) -> Consequences:
        return self._effect(self._old, request, AsCluster(facts))

    def telling(self, requests: Iterable[Request], facts: Facts, each: int) -> Iterator[Request]:
        """A few of many: for every kind, at most `each` of those to which the original does the same."""
        seen: Counter[object] = Counter()
        for request in requests:
            effect = self.original_effect(request, facts)
            changed = not equal(effect.mutated, request.object)
            outcome = (request.route.kind, *effect.verdicts, changed, len(effect.generated), effect.deleted)
            seen[outcome] += 1
            if seen[outcome] <= each:
                yield request

    def differences(self, request: Request, facts: Facts) -> Iterator[Divergence]:
        new = self._effect(self._new, request, AsCluster(facts))
        return self.between(request, self.original_effect(request, facts), new)

    def between(self, request: Request | None, old: Consequences, new: Consequences) -> Iterator[Divergence]:
        for rule in old.verdicts | new.verdicts:
            before, after = (each.verdicts.get(rule, "allowed") for each in (old, new))
            if before != after:
                yield Divergence(request, f"the verdict of {rule}", before, after)
        for what, was, now in (
            ("the mutated object", old.mutated, new.mutated),
            ("the generated objects", old.generated, new.generated),
        ):
            if not (_alike_but_for_text(was, now) if self._is_random else equal(was, now)):
                yield Divergence(request, what, was, now)
        if old.deleted != new.deleted:
            yield Divergence(request, "whether it is deleted", old.deleted, new.deleted)

    def _effect(self, snapshot: Snapshot, request: Request, facts: Facts) -> Consequences:
        def context() -> Context:
            return Context(request, facts, NOW, SEED)

        mutation = mutate(snapshot, context())
        results, planned = (
            [*mutation.finish(), *validate(snapshot, context()).finish()],
            plan(snapshot, context()).finish(),
        )
        verdicts = {
            self._rule(snapshot, each): verdict
            for each in results
            if (verdict := _verdict(each, request, self.fails_closed))
        }
        verdicts |= {self._rule(snapshot, each): "error" for each in planned if each.status is Status.ERROR}
        generated = sorted(generated_by(planned), key=_identity)
        deleted = request.route.operation == "CREATE" and any(
            each.status is Status.PASS for each in sweep(snapshot, context()).finish()
        )
        return Consequences(verdicts, mutation.object, generated, deleted)

    def _rule(self, snapshot: Snapshot, result: Result) -> str:
        return self._rule_of[result.policy.name] if snapshot is self._new else result.rule


def _identity(body: Json) -> list[str]:
    return [str(dig(body, *path)) for path in (["kind"], ["metadata", "namespace"], ["metadata", "name"])]


def snapshot_of(documents: Iterable[JsonObject]) -> Snapshot:
    compiled = compile_documents(map(Document, documents))
    return Snapshot(compiled.policies, compiled.exceptions)


def _verdict(result: Result, request: Request, fail_closed: bool) -> str:
    """Under `failurePolicy: Fail`, an error does to a request what a failure does."""
    if result.status in (Status.PASS, Status.SKIP):
        return ""
    if result.actions is Action.AUDIT and request.route.operation == "DELETE":
        return ""  # There is no object left to report on.
    if result.status is Status.ERROR and not fail_closed:
        return ""
    if Action.DENY in result.actions:
        return "denied"
    return "warned" if Action.WARN in result.actions else "audited"


def _alike_but_for_text(first: Json, second: Json) -> bool:
    """Random strings differ from run to run, so only their lengths can be compared."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(
            _alike_but_for_text(first[key], second[key]) for key in first
        )
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_alike_but_for_text, first, second))
    return (
        len(first) == len(second)
        if isinstance(first, str) and isinstance(second, str)
        else equal(first, second)
    )


class AsCluster:
    """In a cluster every object's Namespace exists, and a question with no answer has failed."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts

    def answer(self, question: Question) -> Json:
        try:
            found, query = self._facts.answer(question), question.query
        except NoSource as error:
            raise LookupFailed(str(error)) from None
        if (
            found is None
            and isinstance(query, GetObject)
            and query.resource == "namespaces"
            and query.watched
        ):
            return namespace_named(query.name)
        return found


def describe(request: Request | None) -> str:
    if request is None:
        return "all creations together"
    place = "/".join(filter(None, (request.namespace if request.route.namespaced else "", request.name)))
    return f"{request.route.operation} of {dig(request.subject, 'kind') or request.route.kind} {place}"
