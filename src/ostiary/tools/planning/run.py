"""Makes the plan for one cluster, or for none."""

from collections.abc import Iterator, Sequence
from itertools import chain

from msgspec import Struct

from ostiary.documents.document import Document
from ostiary.facts.catalog import Catalog, outline
from ostiary.facts.files import FileFacts
from ostiary.kube.resources import NAMESPACES
from ostiary.kube.transport import ApiError
from ostiary.model.errors import InputError, Origin
from ostiary.model.kinds import ApiResource
from ostiary.model.lookups import Facts
from ostiary.model.request import Request
from ostiary.model.values import JsonObject
from ostiary.tools.inputs.resources import stream_objects
from ostiary.tools.inputs.spooled_subjects import SpooledSubjects
from ostiary.tools.installed.connection import LiveCluster
from ostiary.tools.installed.gateway import InstalledGateway
from ostiary.tools.installed.reach import GatewayReach
from ostiary.tools.planning.comparison import SetComparison
from ostiary.tools.planning.defaults import with_defaults
from ostiary.tools.planning.lookups import OverlaidFacts
from ostiary.tools.planning.policy_sets import before_and_after
from ostiary.tools.planning.report import PolicyPlan
from ostiary.tools.planning.writes import PlannedWrite, is_history, kinds_to_list, recorded_write, writes_of
from ostiary.tools.recording.format import read_entries, segments_of
from ostiary.tools.terminal import warn


class PolicyChange(Struct, frozen=True, kw_only=True):
    """A change, and what to try it on. With neither manifests nor recordings, that is the cluster's objects."""

    old: Sequence[Document] | None  # None for what the cluster has
    new: Sequence[Document]
    manifests: SpooledSubjects | None
    recordings: Sequence[str]
    namespace: str  # the only one whose stored objects are judged
    user: JsonObject  # who writes what no controller does


def read_manifests(paths: Sequence[str], namespace: str) -> SpooledSubjects:
    """Raise the first fault, since a plan without that object might seem harmless."""

    def stop(error: InputError) -> None:
        raise error

    manifests = SpooledSubjects(namespace)
    for document in stream_objects(paths, warn, stop):
        manifests.add(document)
    if not len(manifests):
        raise InputError("holds no object", Origin(", ".join(paths)))
    return manifests


def make_plan(
    change: PolicyChange,
    cluster: LiveCluster | None,
    gateway: InstalledGateway,
    registries: Facts | None = None,
) -> PolicyPlan:
    stored, live = (cluster.policies(gateway), cluster.facts) if cluster else ([], None)
    before, after = before_and_after(stored, change.old, change.new, gateway)
    if not (before.snapshot.policies or after.snapshot.policies):
        raise InputError("there is no policy, before the change or after it")
    written = change.manifests.by_kind() if change.manifests else {}
    if change.manifests:
        served = (each.resource for each in cluster.served) if cluster else ()
        change.manifests.catalog = Catalog(chain(after.objects, outline(written)), served)
    old_facts, new_facts = (
        OverlaidFacts(FileFacts(each.objects, deferred=written), live, registries) for each in (before, after)
    )
    reach, unread = GatewayReach(gateway), list[str]()
    owners = cluster.owners if cluster and not written else None
    comparison = SetComparison((before, after), (old_facts, new_facts), reach, owners)
    if cluster and not (change.manifests or change.recordings):
        kinds = kinds_to_list((before.snapshot, after.snapshot), cluster.served)
        writes = _stored_writes(cluster, kinds, change, unread)
    else:
        writes = _given_writes(change)
    for write in writes:
        comparison.add(write)
    plan = comparison.finish(unread)
    plan.notes += gateway.caveats
    if assumed := ", ".join(sorted(new_facts.assumed_namespaces)):
        plan.notes.append(f"Namespaces that were not found are taken to have no labels, such as {assumed}")
    if change.namespace and not change.manifests:
        plan.notes.append(f"only the namespace {change.namespace} was read")
    return plan


def _stored_writes(
    cluster: LiveCluster, kinds: list[ApiResource], change: PolicyChange, unread: list[str]
) -> Iterator[PlannedWrite]:
    if change.namespace and not cluster.wait(cluster.client.get(NAMESPACES, change.namespace)):
        raise InputError(f'the cluster has no namespace "{change.namespace}"')
    for kind in (each for each in kinds if each.namespaced or not change.namespace):
        try:
            for body in cluster.objects(kind, change.namespace):
                if not is_history(body):
                    yield writes_of(body, kind, change.user)
        except ApiError as error:
            if not error.status:
                raise
            unread.append(f"{kind.plural} could not be listed: {error}")


def _given_writes(change: PolicyChange) -> Iterator[PlannedWrite]:
    if manifests := change.manifests:
        for subject in manifests:
            if subject.request is not None:
                yield PlannedWrite([Request(subject.request)])
            elif not is_history(subject.body):
                resource = manifests.catalog.of_kind(subject.identity.api_version, subject.identity.kind)
                yield writes_of(with_defaults(subject.body), resource, change.user)
    entries = (entry for entry, _ in read_entries(segments_of(change.recordings), warn))
    if change.recordings:
        if (first := next(entries, None)) is None:
            raise InputError("holds no review yet", Origin(", ".join(change.recordings)))
        yield from map(recorded_write, chain([first], entries))
