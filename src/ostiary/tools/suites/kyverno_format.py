"""Reads a `kind: Test` document of Kyverno's command line."""

from pathlib import Path

from msgspec import Struct

from ostiary.documents.document import Document
from ostiary.documents.fields import Field
from ostiary.documents.files import read_documents
from ostiary.facts.files import MockedCall
from ostiary.facts.global_entries import search
from ostiary.model.errors import EvalError
from ostiary.model.request import OPERATIONS
from ostiary.model.result import Status
from ostiary.model.values import Json
from ostiary.tools.inputs.resources import ObjectIdentity
from ostiary.tools.inputs.side_files import fields, inline_objects, typed_root

_TEST_FIELDS = (
    *("policies", "resources", "results", "exceptions", "variables", "values", "userinfo", "context"),
    *("targetResources", "paramResources", "clusterResources", "jsonPayload", "jsonPayloads"),
    *("apiCallResponses", "globalContextEntries", "checks"),
)
_REFUSED = {
    "name": "is no longer read; move it to metadata.name",
    "httpPayloads": "HTTP authorization policies are not supported",
    "envoyPayloads": "Envoy authorization policies are not supported",
}
# These only tell Kyverno what it could find out from the policy.
KIND_FLAGS = (
    *("isValidatingPolicy", "isMutatingPolicy", "isGeneratingPolicy", "isDeletingPolicy"),
    *("isImageValidatingPolicy", "isValidatingAdmissionPolicy", "isMutatingAdmissionPolicy"),
)
_RESULT_FIELDS = (
    *(
        "policy",
        "rule",
        "kind",
        "result",
        "resources",
        "resourceSpecs",
        "operation",
        "failOnMissingResources",
    ),
    *("patchedResources", "generatedResource", "generatedResources", "cloneSourceResource", *KIND_FLAGS),
)


class ResultEntry(Struct, frozen=True):
    """One item of `results`."""

    policy: str
    rule: str
    expected: Status
    names: tuple[str, ...]
    specs: tuple[ObjectIdentity, ...]  # with an empty kind for any
    operation: str
    patched: Path | None
    generated: tuple[Path, ...]
    clone_source: Path | None
    fail_on_missing: bool

    @property
    def policy_name(self) -> str:
        return self.policy.rpartition("/")[2]


def read_test(document: Document) -> Field:
    return typed_root(document, "Test", *_TEST_FIELDS, *_REFUSED)


def refuse_unsupported(test: Field) -> None:
    for key, problem in _REFUSED.items():
        if test[key].value:
            raise test[key].error(problem)


def read_entry(field: Field, folder: Path) -> ResultEntry:
    entry = fields(field, *_RESULT_FIELDS)
    patched, source = entry["patchedResources"].text(), entry["cloneSourceResource"].text()
    generated = (entry["generatedResource"].text(), *entry["generatedResources"].texts())
    return ResultEntry(
        entry["policy"].required().text(),
        entry["rule"].text(),
        Status(entry["result"].required().choice(tuple(Status))),
        tuple(str(item.value) if type(item.value) is int else item.text() for item in entry["resources"]),
        tuple(map(_spec, entry["resourceSpecs"])),
        entry["operation"].choice(OPERATIONS),
        folder / patched if patched else None,
        tuple(folder / name for name in generated if name),
        folder / source if source else None,
        entry["failOnMissingResources"].flag(),
    )


def read_mocked_call(field: Field) -> MockedCall:
    call = fields(field, "url", "urlPath", "method", "response")
    url, path = call["url"].text().strip(), call["urlPath"].text().strip()
    if bool(url) == bool(path):
        raise call.error("needs either url or urlPath")
    response = fields(call["response"].required(), "statusCode", "body")
    status = response["statusCode"].integer() or 200
    return MockedCall(url or path, response["body"].value, status, call["method"].text().upper())


def read_mocked_entry(field: Field, folder: Path) -> tuple[str, Json]:
    """A GlobalContextEntry's name and data. With projections, the data is a map of them."""
    entry = fields(field, "name", "data", "resources", "resourceFiles", "fieldPath", "projections")
    if sum(bool(entry[key]) for key in ("data", "resources", "resourceFiles")) != 1:
        raise entry.error("needs exactly one of data, resources and resourceFiles")
    data = entry["data"].value
    if data is None:
        documents = read_documents(folder / name for name in entry["resourceFiles"].texts())
        data = [*inline_objects(entry["resources"]), *(document.body for document in documents)]
    if entry["fieldPath"].text():
        data = _search(entry["fieldPath"], data)
    if projections := [fields(item, "name", "path") for item in entry["projections"]]:
        data = {
            each["name"].required().text(): _search(each["path"].required(), data) for each in projections
        }
    return entry["name"].required().text(), data


def _search(expression: Field, data: Json) -> Json:
    try:
        with expression.compiling():
            return search(expression.text(), data)
    except EvalError as error:
        raise expression.error(str(error)) from None


def _spec(field: Field) -> ObjectIdentity:
    spec = fields(field, "group", "version", "kind", "namespace", "name", "subresource")
    api_version = f"{spec['group'].text()}/{spec['version'].text()}".removeprefix("/")
    return ObjectIdentity(
        api_version, spec["kind"].text(), spec["namespace"].text(), spec["name"].required().text()
    )
