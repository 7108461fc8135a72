"""Arranges a command's files into the facts that each kind of policy sees."""

from collections.abc import Callable, Sequence
from itertools import chain

from msgspec import Struct
from msgspec.structs import replace

from ostiary.dialects.command_line import Conventions, conventions_of
from ostiary.facts.catalog import Catalog, ObjectsByKind, outline
from ostiary.facts.files import FileFacts, MockedCall, Mocks
from ostiary.ir.policy import Policy
from ostiary.model.kinds import ApiResource
from ostiary.model.lookups import (
    ApiCall,
    DescribeResource,
    EditableResources,
    Facts,
    GetObject,
    ListObjects,
    NoSource,
    Question,
    UserRoles,
)
from ostiary.model.values import Json, JsonObject
from ostiary.tools.inputs.resources import namespace_named
from ostiary.tools.inputs.values import SuppliedValues


class World(Struct, frozen=True):
    """Everything that stands in for a cluster. Of two objects with one name, the earlier field's counts."""

    values: SuppliedValues = SuppliedValues()  # with its Namespaces
    user: JsonObject = {}
    clone_sources: dict[str, list[JsonObject]] = {}  # by policy name
    supplied: Sequence[JsonObject] = ()  # only for lookups: context, parameters, cluster resources
    targets: Sequence[JsonObject] = ()
    resources: Sequence[JsonObject] = ()  # those being evaluated
    mocks: Mocks = Mocks()
    connected: bool = False  # all of these together are the cluster, for every kind of policy
    outside: Facts | None = None  # a real cluster or registry, for what the files cannot answer
    complete: bool = True  # what the files lack does not exist; not so with a real cluster
    served: Sequence[ApiResource] = ()  # the real cluster's kinds
    recorded: Callable[[Facts], Facts] | None = None  # puts a recorded review's answers before the files'
    now: float | None = None  # that review's time
    calls_webhooks: bool = False  # requests count as an API server's, which a webhook's own conditions filter
    spooled: ObjectsByKind = {}  # more resources, which are not in memory

    def catalog(self) -> Catalog:
        return Catalog(chain(self.supplied, self.targets, self.resources, outline(self.spooled)), self.served)


class StandIns:
    """Unless the world is connected, Kyverno's command line shows each kind of policy a part of it."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._made: dict[tuple[Conventions, str], Facts] = {}

    def facts_for(self, policy: Policy) -> Facts:
        name = policy.ref.name if policy.ref.name in self._world.clone_sources else ""
        key = (conventions_of(policy.ref), name)
        if key not in self._made:
            facts = self._from_files(*key)
            outside = self._world.outside
            if outside is not None:
                facts = Layered(facts if self._world.complete else _Partial(facts), outside)
            self._made[key] = self._world.recorded(facts) if self._world.recorded else facts
        return self._made[key]

    def _from_files(self, conventions: Conventions, policy_name: str) -> Facts:
        world = self._world
        supplied = [*world.values.namespaces, *world.clone_sources.get(policy_name, ()), *world.supplied]
        objects = [*supplied, *world.targets]
        deferred: ObjectsByKind = {}
        if world.connected:
            objects += world.resources
            deferred = world.spooled
        elif conventions.finds_resources:
            objects += (body for body in world.resources if body["kind"] != "Namespace")
            deferred = {key: bodies for key, bodies in world.spooled.items() if key[1] != "Namespace"}
        mocks = world.mocks
        if conventions.wraps_replies:
            mocks = replace(mocks, calls=tuple(map(_also_under_body, mocks.calls)))
        facts = FileFacts(objects, mocks, complete=world.complete, deferred=deferred)
        if conventions.assumes_objects and world.complete:
            return _AssumingObjects(facts, FileFacts(world.supplied, complete=True))
        if world.connected or not conventions.reads_values:
            return facts
        return _ContextFromValues(facts, FileFacts(supplied, world.mocks))


def _also_under_body(call: MockedCall) -> MockedCall:
    """Kyverno's mocks give CEL the reply under `body`, where a real call gives its fields."""
    wrap = isinstance(call.body, dict) and not call.target.startswith("/")
    return replace(call, body={"body": call.body} | call.body) if wrap else call


class _AssumingObjects:
    """As in Kyverno's command line, every Namespace exists, and a parameter is found by its name alone."""

    def __init__(self, facts: Facts, parameters: Facts) -> None:
        self._facts = facts
        self._parameters = parameters

    def answer(self, question: Question) -> Json:
        query, found = question.query, self._facts.answer(question)
        if found is not None or not isinstance(query, GetObject):
            return found
        if (query.api_version, query.resource) == ("v1", "namespaces"):
            return namespace_named(query.name)
        of_kind = self._parameters.answer(Question(ListObjects(query.api_version, query.resource, "")))
        return next((body for body in of_kind if body["metadata"].get("name") == query.name), None)


class _ContextFromValues:
    """Leaves configMap and apiCall entries with no source, so that supplied values stand in for them."""

    def __init__(self, facts: Facts, supplied: Facts) -> None:
        self._facts = facts
        self._supplied = supplied

    def answer(self, question: Question) -> Json:
        query = question.query
        is_entry = isinstance(query, ApiCall) or (isinstance(query, GetObject) and query.watched)
        return (self._supplied if is_entry else self._facts).answer(question)


class Layered:
    """Asks the second source what the first has no source for."""

    def __init__(self, first: Facts, second: Facts) -> None:
        self._first = first
        self._second = second

    def answer(self, question: Question) -> Json:
        try:
            return self._first.answer(question)
        except NoSource:
            return self._second.answer(question)


class _Partial:
    """Files in front of a real cluster: they speak only of the objects that they hold."""

    def __init__(self, files: Facts) -> None:
        self._files = files

    def answer(self, question: Question) -> Json:
        is_about_kinds = isinstance(question.query, DescribeResource | EditableResources)
        found = None if is_about_kinds else self._files.answer(question)
        if found is None or (isinstance(question.query, UserRoles) and not any(found.values())):
            raise NoSource
        return found
