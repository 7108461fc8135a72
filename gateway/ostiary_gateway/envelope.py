"""The AdmissionReview around a request and a response. Objects are skipped, not decoded."""

from typing import Literal

import msgspec
from msgspec import Struct

from ostiary.model.request import Route

ALLOWED = b'"allowed":true}'


class GroupVersionKind(Struct, gc=False):
    kind: str
    group: str = ""
    version: str = ""


class GroupVersionResource(Struct, frozen=True, gc=False):
    version: str
    resource: str
    group: str = ""


class RequestUser(Struct, gc=False):
    username: str = ""
    groups: tuple[str, ...] | None = None


class RequestHeader(Struct, rename="camel", gc=False):
    """The small fields of an AdmissionRequest."""

    uid: str
    kind: GroupVersionKind
    resource: GroupVersionResource
    operation: Literal["CREATE", "UPDATE", "DELETE", "CONNECT"]
    sub_resource: str | None = None
    namespace: str | None = None
    name: str | None = None
    user_info: RequestUser | None = None
    dry_run: bool | None = None

    @property
    def route(self) -> Route:
        resource = self.resource
        # A Namespace's own name arrives as its namespace.
        namespaced = bool(self.namespace) and (resource.group, resource.resource) != ("", "namespaces")
        return Route(
            resource.group,
            resource.version,
            resource.resource,
            self.sub_resource or "",
            self.kind.kind,
            self.operation,
            namespaced,
        )


class ReviewEnvelope(Struct, rename="camel", gc=False):
    api_version: Literal["admission.k8s.io/v1", "admission.k8s.io/v1beta1"]
    kind: Literal["AdmissionReview"]
    request: RequestHeader


class _Asked(Struct, rename="camel"):
    request_resource: GroupVersionResource | None = None


class _AskedReview(Struct):
    request: _Asked


def asked_resource(body: bytes) -> GroupVersionResource | None:
    """The resource that the client named. Few reviews need it, so the RequestHeader leaves it out."""
    return msgspec.json.decode(body, type=_AskedReview).request.request_resource


decode_envelope = msgspec.json.Decoder(ReviewEnvelope).decode
_quote = msgspec.json.Encoder().encode
_OPENINGS = {
    version: b'{"apiVersion":"%s","kind":"AdmissionReview","response":{"uid":' % version.encode()
    for version in ("admission.k8s.io/v1", "admission.k8s.io/v1beta1")
}


def enclose(envelope: ReviewEnvelope, fields: bytes) -> bytes:
    """Make the answering review. `fields` is the response's JSON object without its opening brace."""
    return b"%b%b,%b}" % (_OPENINGS[envelope.api_version], _quote(envelope.request.uid), fields)
