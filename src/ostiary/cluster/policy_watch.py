"""Follows every policy and exception in a cluster, of whichever kinds have a CRD there."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from functools import partial

import orjson
from msgspec import Struct

from ostiary.cluster.settings import SettingsWatch
from ostiary.dialects.defined_kinds import template_of
from ostiary.dialects.exception_namespaces import counts_from
from ostiary.dialects.traits import is_enforced_crd
from ostiary.dialects.units import (
    CONSTRAINTS_GROUP,
    EXCEPTION_KIND,
    EXPANSION_GROUP,
    MUTATIONS_GROUP,
    TEMPLATES_GROUP,
    Unit,
    expanders_among,
    is_policy,
    with_expanders,
)
from ostiary.documents.document import Document
from ostiary.kube.client import Client
from ostiary.kube.mirror import Key, Mirror, key_of
from ostiary.kube.resources import CRDS
from ostiary.kube.watch import Backoff, Selection
from ostiary.model import wildcard
from ostiary.model.errors import OstiaryError
from ostiary.model.kinds import ApiResource
from ostiary.model.result import PolicyRef
from ostiary.model.values import Json, JsonObject, dig

log = logging.getLogger(__name__)

ENTRIES_CRD = "globalcontextentries.kyverno.io"
_EXCEPTION_CRDS = "policyexceptions."  # and then the group
_TEMPLATES_CRD = f"constrainttemplates.{TEMPLATES_GROUP}"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_KEPT_LEVELS = 128  # More than a spec may have, so one that was cut does not compile.


def is_watched(crd_name: str, gatekeeper: bool = True) -> bool:
    return crd_name == ENTRIES_CRD or is_enforced_crd(crd_name, gatekeeper=gatekeeper)


def is_left(ref: PolicyRef, excluded_policies: Iterable[str]) -> bool:
    return any(wildcard.matches(pattern, f"{ref.kind}/{ref.key}") for pattern in excluded_policies)


class PolicySource(Struct, frozen=True):
    """Which of a cluster's policies and exceptions count."""

    exception_namespaces: tuple[str, ...]
    gatekeeper: bool


class _Kind:
    """One CRD's objects. They outlive a watch that has to move to another version."""

    def __init__(self) -> None:
        self.resource: ApiResource | None = None
        self.documents: dict[Key, Document] = {}
        # None for a document that is no unit, or does not count. A change of status leaves a unit as it is.
        self.units: dict[Key, Unit | None] = {}
        self.synced = False
        self.task: asyncio.Task[None] | None = None


class PolicyWatch:
    """Run `run()` as a task. Events only set flags; whoever holds a flag reads the whole state.

    GlobalContextEntries are among the documents, but not among the units.
    """

    def __init__(
        self,
        client: Client,
        exception_namespaces: Iterable[str],
        gatekeeper: bool = True,
        settings: SettingsWatch | None = None,
    ) -> None:
        self.synced = asyncio.Event()  # set once every kind has been listed
        self.source = PolicySource(tuple(exception_namespaces), gatekeeper)
        self._client = client
        self._settings = settings
        self._left: tuple[str, ...] = ()
        self._kinds: dict[str, _Kind] = {}  # by CRD name
        self._expanders: tuple[Document, ...] = ()  # as the units hold them
        self._listeners: dict[Callable[[], None], str] = {}
        self._definitions = Mirror(
            client, Selection(CRDS, metadata=True), self._definition_changed, _outline, self._check_synced
        )

    def listen(self, callback: Callable[[], None], to: str = "policies") -> Callable[[], None]:
        """Call back on changes to what "policies" mean, to their "status" too, or to any CRD ("kinds").

        Returns the function that ends this.
        """
        self._listeners[callback] = to
        return partial(self._listeners.__delitem__, callback)

    def documents(self) -> list[Document]:
        """All but the policies that are left to another engine."""
        return self._documents_of(self._kinds)

    def exception_documents(self) -> list[Document]:
        return self._documents_of(name for name in self._kinds if name.startswith(_EXCEPTION_CRDS))

    def policy_documents(self) -> list[Document]:
        """All but the exceptions."""
        return self._documents_of(name for name in self._kinds if not name.startswith(_EXCEPTION_CRDS))

    def entry_documents(self) -> list[Document]:
        return self._documents_of(self._kinds.keys() & {ENTRIES_CRD})

    def _documents_of(self, crds: Iterable[str]) -> list[Document]:
        found = [document for name in crds for document in self._kinds[name].documents.values()]
        return [each for each in found if not self._is_left(each)] if self._left else found

    def units(self) -> list[Unit]:
        """The policies, and the exceptions that count."""
        kinds = [self._kinds[name] for name in sorted(self._kinds)]
        self._follow_expanders()
        for kind in kinds:
            for key in kind.documents.keys() - kind.units.keys():
                kind.units[key] = self._unit_of(kind.documents[key])
        return [unit for kind in kinds for key in sorted(kind.units) if (unit := kind.units[key])]

    def _unit_of(self, document: Document) -> Unit | None:
        if not is_policy(document) or self._is_left(document):
            return None
        place, templates = template_of(document), self._kinds.get(_TEMPLATES_CRD)
        template = templates.documents.get(("", place[2])) if place and templates else None
        unit = Unit(document, (template,) if template and not self._is_left(template) else ())
        return with_expanders(unit, self._expanders) if self.counts(unit) else None

    def expanders(self) -> tuple[Document, ...]:
        """A mutator that is left to Gatekeeper still changes the Pods that a workload makes, so it counts."""
        kinds = (
            kind for name, kind in self._kinds.items() if name.endswith((EXPANSION_GROUP, MUTATIONS_GROUP))
        )
        found = (document for kind in kinds for document in kind.documents.values())
        return expanders_among(
            each for each in found if each.group == MUTATIONS_GROUP or not self._is_left(each)
        )

    def _follow_expanders(self) -> None:
        now, before = self.expanders(), self._expanders
        if len(now) != len(before) or not all(
            is_same_version(one.body, other.body) for one, other in zip(now, before, strict=True)
        ):
            self._expanders = now
            for name, kind in self._kinds.items():
                if name.endswith((CONSTRAINTS_GROUP, EXPANSION_GROUP)):
                    kind.units.clear()

    def _is_left(self, document: Document) -> bool:
        return bool(self._left) and self.leaves(Unit(document).ref)

    def _forget_constraints(self, template: str = "") -> None:
        """A constraint's unit holds its template. With no name, this is about them all."""
        for name, kind in self._kinds.items():
            if name.endswith(f"{template}.{CONSTRAINTS_GROUP}"):
                kind.units.clear()

    def counts(self, unit: Unit) -> bool:
        """A constraint outlives its template for a moment, and must not then deny all that it matches."""
        return not unit.lacks_template and counts_from(unit, self.source.exception_namespaces)

    def leaves(self, ref: PolicyRef) -> bool:
        """Tell whether the settings leave this policy to another engine."""
        return is_left(ref, self._left)

    def has_crd(self, name: str) -> bool:
        return name in self._kinds

    def holds(self, document: Document) -> bool:
        """Tell whether this very version of a document is what the cluster has now, status aside."""
        key = document.namespace, document.name
        found = (kind.documents[key] for kind in self._kinds.values() if key in kind.documents)
        return any(is_same_version(each.body, document.body) for each in found)

    def resources(self) -> list[ApiResource]:
        """The watched kinds, each in the version that it is read in."""
        return [kind.resource for kind in self._kinds.values() if kind.resource]

    def resource_of(self, document: Document) -> ApiResource | None:
        wanted = document.group, document.kind
        return next((each for each in self.resources() if (each.group, each.kind) == wanted), None)

    async def run(self) -> None:
        if self._settings:
            await self._settings.synced.wait()
            self._settings.listen(partial(self._settings_changed, self._settings))
            self._settings_changed(self._settings)
        try:
            async with asyncio.TaskGroup() as self._tasks:
                await self._definitions.run()
        except ExceptionGroup as group:
            raise group.exceptions[0] from None

    async def read_once(self, excluded_policies: tuple[str, ...]) -> None:
        """For a command, in place of `run`. It raises ApiError where a watch would try again."""
        self._left, client = excluded_policies, self._client
        pages = client.pages(CRDS, metadata=True)
        for name in [each["metadata"]["name"] async for page, _ in pages for each in page]:
            if is_watched(name, self.source.gatekeeper):
                plural, _, group = name.partition(".")
                kind = self._kinds[name] = _Kind()
                kind.resource = await client.discovery.require(f"{group}/*", plural)
                bodies = await client.list(kind.resource)
                kind.documents = {key_of(body): Document(_without_bulk(body)) for body in bodies}

    def _settings_changed(self, settings: SettingsWatch) -> None:
        if self._left != settings.current.excluded_policies:
            self._left = settings.current.excluded_policies
            for kind in self._kinds.values():
                kind.units.clear()
            self._tell("policies", "status")

    def _definition_changed(self, old: JsonObject | None, new: JsonObject | None) -> None:
        name = dig(new or old, "metadata", "name")
        self._tell("kinds")
        if not is_watched(name, self.source.gatekeeper) or (old and new and _revision(old) == _revision(new)):
            return
        kind = self._kinds.setdefault(name, _Kind())
        if kind.task:
            kind.task.cancel()
        if new is None:
            del self._kinds[name]
            if name == _TEMPLATES_CRD:
                self._forget_constraints()
            self._tell("policies", "status", "kinds")
            self._check_synced()
        else:
            kind.task = self._tasks.create_task(self._follow(name, kind))

    async def _follow(self, crd_name: str, kind: _Kind) -> None:
        plural, _, group = crd_name.partition(".")
        backoff, complained = Backoff(0.05), False
        while True:
            try:
                await self._client.discovery.refresh()
                resource = await self._client.discovery.require(f"{group}/*", plural)
                await self._mirror(resource, kind).run(until_gone=True)
            except OstiaryError as error:
                if not complained:
                    log.info("waiting for %s to be served: %s", crd_name, error)
                complained = True
            await backoff.pause()

    def _mirror(self, resource: ApiResource, kind: _Kind) -> Mirror:
        def forget(key: Key) -> None:
            kind.units.pop(key, None)
            if resource.group == TEMPLATES_GROUP:
                self._forget_constraints(key[1])
            self._tell("policies")

        def changed(old: JsonObject | None, new: JsonObject | None) -> None:
            key = key_of(new or old or {})
            held = kind.documents.get(key)
            is_same = bool(held and old and new and is_same_version(old, new))
            if new is None:
                kind.documents.pop(key, None)
            else:
                kind.documents[key] = Document(_sharing_spec(new, held.body) if held and is_same else new)
            if resource.kind != EXCEPTION_KIND:  # No policy's status depends on one.
                self._tell("status")
            if not is_same:
                forget(key)

        def listed() -> None:
            kind.resource, kind.synced = resource, True
            # What went while the last watch of this kind was down is unknown to this one.
            for key in [key for key in kind.documents if key not in mirror]:
                del kind.documents[key]
                forget(key)
            self._tell("status", "kinds")
            self._check_synced()

        mirror = Mirror(self._client, Selection(resource), changed, _without_bulk, listed)
        return mirror

    def _check_synced(self) -> None:
        if self._definitions.synced.is_set() and all(kind.synced for kind in self._kinds.values()):
            self.synced.set()

    def _tell(self, *topics: str) -> None:
        for callback, topic in self._listeners.items():
            if topic in topics:
                callback()


def _outline(definition: JsonObject) -> JsonObject:
    keys = ("name", "uid", "generation", "resourceVersion")
    return {"metadata": {key: definition["metadata"].get(key) for key in keys}}


def _revision(body: JsonObject) -> tuple[str, int]:
    return body["metadata"]["uid"], body["metadata"].get("generation")


def is_same_version(one: JsonObject, other: JsonObject) -> bool:
    """Tell whether two copies of an object mean the same; their status may differ."""
    keys = ("uid", "generation", "labels", "annotations")
    return all(one["metadata"].get(key) == other["metadata"].get(key) for key in keys)


def _sharing_spec(body: JsonObject, held: JsonObject) -> JsonObject:
    """A unit holds the spec already, and writing a status must not make a second copy."""
    return body | {"spec": held["spec"]} if "spec" in held else body


def _without_bulk(body: JsonObject) -> JsonObject:
    metadata = {key: value for key, value in body["metadata"].items() if key != "managedFields"}
    if annotations := metadata.get("annotations"):
        metadata["annotations"] = {key: value for key, value in annotations.items() if key != LAST_APPLIED}
    body = body | {"metadata": metadata}
    try:
        orjson.dumps(body)
    except TypeError:  # Nested too deeply to store, which must not end the watch.
        return {key: _shallow(value, _KEPT_LEVELS) for key, value in body.items()}
    return body


def _shallow(value: Json, levels: int) -> Json:
    if isinstance(value, dict):
        return {key: _shallow(item, levels - 1) for key, item in value.items()} if levels else None
    if isinstance(value, list):
        return [_shallow(item, levels - 1) for item in value] if levels else None
    return value
