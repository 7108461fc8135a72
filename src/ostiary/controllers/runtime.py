"""What the controller's tasks share, and how they tell each other what happened."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Generic, TypeAlias, TypeVar

from msgspec import Struct

from ostiary.cluster.settings import SettingsWatch
from ostiary.controllers.compiled_policies import CompiledPolicies
from ostiary.controllers.handover.messages import HandedReview
from ostiary.controllers.metrics import Metrics
from ostiary.controllers.unfinished import Unfinished
from ostiary.engine.evaluation import Evaluation
from ostiary.kube.client import Client
from ostiary.kube.resources import NAMESPACES
from ostiary.kube.stored import Address, address_of
from ostiary.kube.transport import ApiError
from ostiary.model.errors import OstiaryError
from ostiary.model.kinds import ApiResource
from ostiary.model.lookups import FactSource, FactTable, LookupFailed, Question
from ostiary.model.result import PolicyRef, Result, Status
from ostiary.model.values import Json, JsonObject

log = logging.getLogger(__name__)

T = TypeVar("T")
_MAX_LOOKUPS = 2000
_SYSTEM_NAMESPACES = ("kube-system", "kube-public", "kube-node-lease")


class Activity(StrEnum):
    GENERATE = "generate"
    MUTATE = "mutate"
    CLEANUP = "cleanup"
    TTL = "ttl"


class Outcome(Struct, frozen=True):
    """What came of a rule for one trigger, or for one object to delete."""

    activity: Activity
    result: Result  # with no plans; for the TTL label, its policy has no name
    subject: JsonObject  # the trigger, the deleted object, or the policy whose list failed
    objects: tuple[JsonObject, ...] = ()  # those generated or mutated, as stored
    written: bool = False  # something changed in the cluster


class Topic(Generic[T]):
    """Calls its listeners, which must not block."""

    def __init__(self) -> None:
        self._listeners: list[Callable[[T], None]] = []
        self._brakes: list[Callable[[T], Awaitable[None]]] = []

    @contextmanager
    def slowed_by(self, brake: Callable[[T], Awaitable[None]]) -> Iterator[None]:
        self._brakes.append(brake)
        try:
            yield
        finally:
            self._brakes.remove(brake)

    async def tell_when_ready(self, news: T) -> None:
        for brake in list(self._brakes):
            await brake(news)
        self.tell(news)

    @contextmanager
    def heard_by(self, listener: Callable[[T], None]) -> Iterator[None]:
        self._listeners.append(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    def tell(self, news: T) -> None:
        for listener in self._listeners:
            try:
                listener(news)
            except Exception:
                log.exception("a listener failed")


@dataclass(frozen=True)
class Runtime:
    client: Client
    deleter: Client  # for cleanup policies and the TTL label, with rights of its own
    facts: FactSource
    policies: CompiledPolicies
    settings: SettingsWatch
    namespace: str
    name: str
    resync_seconds: float
    metrics: Metrics
    reviews: Topic[HandedReview] = field(default_factory=Topic)
    outcomes: Topic[Outcome] = field(default_factory=Topic)
    unfinished: Unfinished = field(default_factory=Unfinished)

    def is_filtered(self, resource: ApiResource, address: Address) -> bool:
        """Tell whether admission leaves an object alone, so that it is no trigger either."""
        home = address.name if resource == NAMESPACES else address.namespace
        return home in (self.namespace, "kube-system") or self.settings.current.filters.skips_object(
            resource, address.namespace, address.name
        )

    def spares(self, resource: ApiResource, address: Address) -> bool:
        """Tell whether the settings keep the work on existing objects away from this one."""
        home, filters = address.name if resource == NAMESPACES else address.namespace, self.settings.spared
        if home in _SYSTEM_NAMESPACES and not (
            filters.entries or "resourceFilters" in self.settings.current.data
        ):
            return True  # Nobody has chosen to reach them.
        return home == self.namespace or filters.skips_object(resource, address.namespace, address.name)

    def report(self, outcome: Outcome) -> None:
        self.metrics.outcomes.labels(outcome.activity, outcome.result.status).inc()
        self.outcomes.tell(outcome)

    def report_failure(
        self,
        activity: Activity,
        policy: PolicyRef,
        rule: str,
        subject: JsonObject,
        error: Exception,
        told: str = "",
    ) -> None:
        """`told` is the error's text, redacted."""
        told = told or str(error)
        # Other errors may quote an object, and logs hold none; the outcome has them in full.
        plain = isinstance(error, ApiError) and error.status not in (400, 422)
        cause = told if plain else "see the policy's Events, or use --log-level debug"
        log.warning("%s failed: %s %s, for %s: %s", activity, policy, rule, address_of(subject), cause)
        self.report(Outcome(activity, Result(policy, rule, Status.ERROR, told), subject))

    async def finish(
        self, evaluation: Evaluation, asking: Callable[[Question], Coroutine[None, None, None]] | None = None
    ) -> list[Result]:
        """Run an evaluation whose facts are a FactTable. `asking` hears of each question before it is put."""
        table = evaluation.context.facts
        assert isinstance(table, FactTable)
        while questions := evaluation.advance():
            if len(table) > _MAX_LOOKUPS:
                table |= dict.fromkeys(questions, LookupFailed(f"more than {_MAX_LOOKUPS} lookups"))
                continue
            if asking:
                await asyncio.gather(*map(asking, questions))
            table |= zip(questions, await asyncio.gather(*map(self._answer, questions)), strict=True)
        return evaluation.results

    async def _answer(self, question: Question) -> Json:
        try:
            return await self.facts.fetch(question)
        except LookupFailed as failure:
            return failure
        except OstiaryError as error:
            return LookupFailed(str(error))


# Runs from the election until the Lease is lost, and starts afresh with each term.
LeaderTask: TypeAlias = Callable[[Runtime], Coroutine[None, None, None]]
