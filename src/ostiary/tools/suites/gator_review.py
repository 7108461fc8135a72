"""The review and the inventory that `gator verify` makes of a case's files."""

from msgspec.structs import replace

from ostiary.dialects.gator import sync_set_for
from ostiary.documents.document import Document
from ostiary.documents.fields import Field
from ostiary.facts.files import FileFacts
from ostiary.model.kinds import resource_of
from ostiary.model.lookups import GetObject, LookupFailed, Question
from ostiary.model.request import Request, Route, request_for
from ostiary.model.values import Json, JsonObject, dig

# What Go writes for a request in which nothing is set.
_BLANK: JsonObject = {
    "uid": "",
    "kind": {"group": "", "version": "", "kind": ""},
    "resource": {"group": "", "version": "", "resource": ""},
    "operation": "",
    "userInfo": {},
    "object": None,
    "oldObject": None,
    "options": None,
}


class _GatorReview(Request):
    """The code sees the request as it was written, but a constraint matches by the object alone."""

    __slots__ = ()

    def __init__(self, raw: JsonObject, route: Route, namespace: str) -> None:
        super().__init__(raw)
        self.route, self.namespace = route, namespace

    @property
    def name(self) -> str:
        return str(dig(self.subject, "metadata", "name") or "")

    def with_object(self, changed: Json) -> Request:
        return _GatorReview(self.raw | {"object": changed}, self.route, self.namespace)


def review_of(document: Document) -> Request:
    """gator gives a bare object no operation, user or default namespace."""
    if document.kind != "AdmissionReview":
        derived = _derived(document.body, "")
        known = {key: derived.raw[key] for key in ("kind", "name", "namespace", "object") if derived.raw[key]}
        return _GatorReview(_BLANK | known, derived.route, derived.namespace)
    given = Field.root(document)["request"].required()
    raw = _BLANK | {key: value for key, value in given.mapping().items() if value is not None}
    raw |= {key: _BLANK[key] | given[key].mapping() for key in ("kind", "resource")}
    if given["operation"].text() == "DELETE":
        raw |= {"object": None, "oldObject": given["oldObject"].required().mapping()}
    subject = given["object" if raw["object"] else "oldObject"]
    if not subject["kind"].text():
        raise given.error("needs an object or an oldObject, with its kind")
    derived = _derived(subject.mapping(), given["namespace"].text())
    return _GatorReview(raw, derived.route, derived.namespace)


def _derived(subject: JsonObject, namespace: str) -> Request:
    # With no cluster to ask, an object is namespaced if it names a namespace.
    resource = resource_of(str(subject.get("apiVersion", "")), subject["kind"])
    raw = request_for(subject, resource=replace(resource, namespaced=True)).raw
    return Request(raw | {"namespace": raw["namespace"] or namespace})


class CaseInventory:
    """Everything listed is in `data.inventory`, as if a SyncSet asked for it."""

    def __init__(self, documents: list[Document], needs_namespace: bool) -> None:
        self._files = FileFacts([sync_set_for(documents), *(document.body for document in documents)])
        self._needs_namespace = needs_namespace

    def answer(self, question: Question) -> Json:
        found = self._files.answer(question)
        if found is None and self._needs_namespace and isinstance(question.query, GetObject):
            raise LookupFailed(
                "namespace selector for namespace-scoped object but missing Namespace; add it to the inventory"
            )
        return found
