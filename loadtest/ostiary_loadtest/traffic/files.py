"""Traffic from a user's own manifests and AdmissionReviews."""

from collections.abc import Iterable

from ostiary.documents.document import Document
from ostiary.documents.fields import Field
from ostiary.model.kinds import resource_of
from ostiary.model.request import request_for
from ostiary.model.values import JsonObject
from ostiary.tools.inputs.resources import reviewed
from ostiary_loadtest.traffic.mix import DEPLOYER


def requests_in(documents: Iterable[Document]) -> list[JsonObject]:
    """A review's request as it is, and for any other object the request to create it."""
    return [_request(document) for document in documents]


def _request(document: Document) -> JsonObject:
    root = Field.root(document)
    kind, api_version = root["kind"].required().text(), root["apiVersion"].required().text()
    if kind == "AdmissionReview":
        request = root["request"].required()
        reviewed(request)
        return request.mapping()
    manifest = root.mapping()
    if resource_of(api_version, kind).namespaced and not root["metadata"]["namespace"].text():
        manifest = manifest | {"metadata": root["metadata"].mapping() | {"namespace": "default"}}
    return request_for(manifest, user=DEPLOYER).raw
