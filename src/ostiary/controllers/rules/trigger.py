"""Reads a trigger as it is now, and evaluates a rule for it."""

from collections.abc import Callable, Coroutine

from msgspec import Struct

from ostiary.controllers.manager.runtime import Runtime
from ostiary.controllers.rules.background import BackgroundRule
from ostiary.engine.evaluation import plan
from ostiary.engine.redaction import Redaction
from ostiary.kube.stored import Address, uid_of
from ostiary.lang.scope import Context
from ostiary.model.kinds import ApiResource
from ostiary.model.lookups import FactTable, Question
from ostiary.model.request import Request, request_for
from ostiary.model.result import Result
from ostiary.model.values import Json, JsonObject


class Trigger(Struct, frozen=True):
    """The object that sets a rule off, and the requests that the rule is shown for it."""

    object: JsonObject
    requests: list[Request]  # the first that the rule matches counts
    answers: dict[Question, Json] = {}  # what the rule looked up

    def redacted(self, rule: BackgroundRule, error: Exception) -> str:
        """The error's text without Secrets. The API server quotes the values that it refuses."""
        return Redaction(rule.policy, self.requests[0], self.answers).error(str(error))


async def find_trigger(
    runtime: Runtime,
    rule: BackgroundRule,
    address: Address,
    operations: tuple[str, ...],
    handed: JsonObject | None,
) -> Trigger | None:
    """Return None if the object is gone, unless its deletion is what triggers the rule."""
    if handed and handed["operation"] == "DELETE":
        return Trigger(handed["oldObject"], [Request(handed)])
    resource = await _resource(runtime, rule, address, handed)
    if resource is None:
        return None
    stored = await runtime.client.get(resource, address.name, address.namespace)
    if handed and handed.get("subResource"):
        # An evicted Pod is gone, and only the request is left to name it.
        metadata = {"name": address.name, "namespace": address.namespace}
        named = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata}
        return Trigger(stored or named, [Request(handed)])
    if stored is None:
        return None
    if handed and uid_of(handed["object"]) == uid_of(stored):
        return Trigger(stored, [Request(handed).with_object(stored)])
    return Trigger(stored, [request_for(stored, each, resource=resource) for each in operations])


async def evaluate(
    runtime: Runtime,
    rule: BackgroundRule,
    requests: list[Request],
    asking: Callable[[Question], Coroutine[None, None, None]] | None = None,
    now: float | None = None,
    answers: dict[Question, Json] | None = None,
) -> list[Result]:
    """The rule's results for the first request that it matches."""
    for request in requests:
        context = Context(request, FactTable(), now)
        if answers is not None:
            context.answers = answers
        results = await runtime.finish(plan(rule.snapshot, context), asking)
        if own := [result for result in results if result.rule == rule.spec.name]:
            return own
    return []


async def _resource(
    runtime: Runtime, rule: BackgroundRule, address: Address, handed: JsonObject | None
) -> ApiResource | None:
    """None when the trigger's kind is gone."""
    discovery = runtime.client.discovery
    if handed:
        return await discovery.require(f"{address.group}/{handed['resource']['version']}", address.kind)
    return rule.resource_at(address) or await discovery.find(f"{address.group}/*", address.kind)
