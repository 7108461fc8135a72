"""Answers lookups from objects in files, which stand in for a cluster."""

from collections.abc import Iterable
from itertools import chain

from msgspec import Struct, structs

from ostiary.facts.catalog import Catalog, ObjectsByKind, outline
from ostiary.facts.global_entries import entry_query, project
from ostiary.facts.roles import roles_of
from ostiary.facts.tenancy import check_question
from ostiary.model.api_paths import fields_select, parse_api_path, parse_label_selector
from ostiary.model.image_reference import DOCKER_IO, ImageReference, parse_image, qualified
from ostiary.model.kinds import ApiResource
from ostiary.model.lookups import (
    ApiCall,
    DescribeResource,
    EditableResources,
    GetObject,
    GlobalEntry,
    HttpCall,
    ImageCheck,
    ImageData,
    ListObjects,
    LookupFailed,
    NoSource,
    Question,
    UserRoles,
)
from ostiary.model.values import Json, JsonObject, dig

_RBAC = "rbac.authorization.k8s.io"


class MockedCall(Struct, frozen=True):
    """The reply for a URL or an API path. With no method, it is the reply to any."""

    target: str
    body: Json
    status: int = 200
    method: str = ""


class Mocks(Struct, frozen=True):
    """Answers that a user wrote down, for what no object holds."""

    calls: tuple[MockedCall, ...] = ()
    entries: dict[str, Json] = {}  # a GlobalContextEntry's data by its name; projections are its keys
    images: tuple[JsonObject, ...] = ()  # answers to ImageData, whole or in part, each with its `image`
    roles: JsonObject | None = None  # the answer to UserRoles


class FileFacts:
    """Facts, and a FactSource. Among objects of the same kind and name, the first counts.

    With `complete` the objects are the whole cluster, and what is not among them does not exist.
    Otherwise a question about a kind of which there is no object raises NoSource.
    The `deferred` objects come after the others, and a kind of them is read when it is first asked for.
    """

    def __init__(
        self,
        objects: Iterable[Json] = (),
        mocks: Mocks | None = None,
        *,
        complete: bool = False,
        deferred: ObjectsByKind | None = None,
    ) -> None:
        bodies = list(filter(_has_metadata, objects))
        self._deferred = dict(deferred or {})
        self.catalog = Catalog(chain(bodies, outline(self._deferred)))
        self._mocks = mocks or Mocks()
        self._complete = complete
        self._objects: dict[tuple[str, str], dict[tuple[str, str], JsonObject]] = {}
        self._store(bodies)

    async def fetch(self, question: Question) -> Json:
        return self.answer(question)

    def answer(self, question: Question) -> Json:
        query = question.query
        if isinstance(query, GetObject | ListObjects):
            kind = self.catalog.describe(query.api_version, query.resource.partition("/")[0])
            check_question(question, namespaced=kind is None or kind.namespaced)
            return self._get(query, kind) if isinstance(query, GetObject) else self._list(query, kind)
        check_question(question)
        match query:
            case DescribeResource():
                kind = self.catalog.describe(query.api_version, query.resource.partition("/")[0])
                return None if kind is None else structs.asdict(kind)
            case EditableResources():
                return [structs.asdict(each) for each in self._editable(query, question.tenant)]
            case ApiCall():
                return self._call(query, question.tenant)
            case HttpCall():
                if mock := self._mocked(query.url, query.method):
                    return {"status": mock.status, "body": mock.body}
                raise NoSource(
                    f"there is no network to {query.method} {query.url}, and no reply was supplied"
                )
            case GlobalEntry():
                return self._entry(query)
            case UserRoles():
                kinds = ("RoleBinding", "ClusterRoleBinding")
                bindings = (body for name in kinds for body in self._of_kind(_RBAC, name).values())
                return self._mocks.roles or roles_of(query, bindings)
            case ImageData():
                return self._image(query.reference)
            case ImageCheck(reference=""):
                from ostiary.images.messages import judge_offline

                return judge_offline(query.demand)
            case ImageCheck():
                raise NoSource(f"there is no registry to ask about {query.reference}; add --registry")
        raise NoSource(f"there is no cluster or registry to answer an {type(query).__name__}")

    def _store(self, bodies: Iterable[JsonObject]) -> None:
        for body in bodies:
            kind = self.catalog.of_kind(str(body.get("apiVersion")), str(body.get("kind")))
            metadata = body["metadata"]
            namespace = str(metadata.get("namespace") or "default") if kind.namespaced else ""
            if namespace and not metadata.get("namespace"):
                body = body | {"metadata": metadata | {"namespace": namespace}}
            of_kind = self._objects.setdefault((kind.group, kind.kind), {})
            of_kind.setdefault((namespace, str(metadata.get("name"))), body)

    def _of_kind(self, group: str, kind: str) -> dict[tuple[str, str], JsonObject]:
        if (group, kind) in self._deferred:
            self._store(filter(_has_metadata, self._deferred.pop((group, kind))))
        return self._objects.get((group, kind), {})

    def _stored(
        self, kind: ApiResource | None, resource: str, optional: bool = False
    ) -> dict[tuple[str, str], JsonObject]:
        stored = self._of_kind(kind.group, kind.kind) if kind else {}
        if not (stored or optional or self._complete):
            raise NoSource(f"there is no cluster to ask for {resource}, and no file holds any")
        return stored

    def _get(self, query: GetObject, kind: ApiResource | None) -> Json:
        if query.watched and kind and (kind.group, kind.kind) == ("", "Namespace"):
            # Matching asks this of every request, and copes with a Namespace that is not known.
            return self._of_kind("", "Namespace").get(("", query.name))
        namespace = query.namespace if kind and kind.namespaced else ""
        found = self._stored(kind, query.resource).get((namespace, query.name))
        subresource = query.resource.partition("/")[2]
        if found is None or subresource in ("", "status"):
            return found
        raise NoSource(f"there is no cluster to ask for {query.resource}")

    def _list(self, query: ListObjects, kind: ApiResource | None) -> list[JsonObject]:
        return [
            body
            for (namespace, _), body in sorted(self._stored(kind, query.resource, query.optional).items())
            if (not namespace or query.namespace in ("", namespace)) and query.selector.selects(body)
        ]

    def _editable(self, query: EditableResources, tenant: str) -> list[ApiResource]:
        used = {
            self.catalog.of_kind(str(body.get("apiVersion")), kind): None
            for group, kind in sorted({*self._objects, *self._deferred})
            if query.group in ("*", group)
            for body in self._of_kind(group, kind).values()
        }
        return [each for each in used if query.covers(each) and (each.namespaced or not tenant)]

    def _mocked(self, target: str, method: str) -> MockedCall | None:
        mocks = [mock for mock in self._mocks.calls if mock.target == target and mock.method in ("", method)]
        return max(mocks, key=lambda mock: mock.method, default=None)

    def _call(self, call: ApiCall, tenant: str) -> Json:
        if mock := self._mocked(call.path, call.method):
            return _body_of(mock.status, mock.body, call.path)
        try:
            path = parse_api_path(call.path)
        except LookupFailed:
            if self._complete:
                raise
            raise NoSource(f"there is no cluster to {call.method} {call.path}") from None
        if call.method != "GET" or not path.resource:
            raise NoSource(f"there is no cluster to {call.method} {call.path}")
        if path.name:
            resource = f"{path.resource}/{path.subresource}".removesuffix("/")
            found = self.answer(
                Question(GetObject(path.api_version, resource, path.namespace, path.name), tenant)
            )
            if found is None:
                raise LookupFailed(f'{path.resource} "{path.name}" not found')
            return found
        selector = parse_label_selector(path.query.get("labelSelector", ""))
        listed = self.answer(
            Question(ListObjects(path.api_version, path.resource, path.namespace, selector), tenant)
        )
        items = [item for item in listed if fields_select(path.query.get("fieldSelector", ""), item)]
        limit = path.query.get("limit", "")
        kind = self.catalog.describe(path.api_version, path.resource)
        return {
            "apiVersion": path.api_version,
            "kind": f"{kind.kind if kind else ''}List",
            "metadata": {},
            "items": items[: int(limit) or None] if limit.isdecimal() else items,
        }

    def _entry(self, query: GlobalEntry) -> Json:
        if query.name in self._mocks.entries:
            data = self._mocks.entries[query.name]
            if not query.projection:
                return data
            if not isinstance(data, dict) or query.projection not in data:
                raise LookupFailed(
                    f'GlobalContextEntry "{query.name}" has no projection "{query.projection}"'
                )
            return data[query.projection]
        entry = self._of_kind("kyverno.io", "GlobalContextEntry").get(("", query.name))
        if entry is None:
            raise NoSource(f'there is no cluster to ask for the GlobalContextEntry "{query.name}"')
        source = entry_query(entry)
        data = self.answer(Question(source))
        if isinstance(source, HttpCall):
            data = _body_of(data["status"], data["body"], source.url)
        return project(entry, data, query.projection)

    def _image(self, reference: str) -> JsonObject:
        wanted = _in_full(reference)
        for image in self._mocks.images:
            if image["image"] == reference or (wanted and _in_full(image["image"]) == wanted):
                parts = wanted or ImageReference("", reference)
                derived = {
                    "resolvedImage": reference,
                    "registry": parts.registry,
                    "repository": parts.repository,
                    "identifier": parts.digest or parts.tag,
                }
                return derived | dict.fromkeys(("imageIndex", "manifest", "configData")) | image
        raise NoSource(f"there is no registry to ask about {reference}, and no data was supplied for it")


def _has_metadata(body: Json) -> bool:
    return isinstance(dig(body, "metadata"), dict)


def _body_of(status: int, body: Json, target: str) -> Json:
    if not 200 <= status < 300:
        raise LookupFailed(f"{target} answered with HTTP status {status}")
    return body


def _in_full(reference: str) -> ImageReference | None:
    """Spell out what Docker assumes, so that `nginx` and `docker.io/library/nginx:latest` are one image."""
    image = parse_image(qualified(reference))
    if image is None:
        return None
    registry = DOCKER_IO if image.registry in ("", "index.docker.io") else image.registry
    official = registry == DOCKER_IO and "/" not in image.repository
    repository = f"library/{image.repository}" if official else image.repository
    return ImageReference(registry, repository, image.tag or ("" if image.digest else "latest"), image.digest)
