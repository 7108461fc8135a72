"""Makes a review into a case, and holds a webhook's answer against it."""

import hashlib

import msgspec
import orjson
from msgspec import Struct

from ostiary.model.errors import EvalError
from ostiary.model.patch import apply_patch
from ostiary.model.values import Json, JsonObject
from ostiary_loadtest.job import Case, RequestOutcome

UID_LENGTH = 36
_MAX_KNOWN_PATCHES = 10_000
_RIGHT = (RequestOutcome.OK, "")


class _Status(Struct):
    message: str = ""


class _Response(Struct, rename="camel"):
    uid: str
    allowed: bool
    status: _Status | None = None
    patch: bytes | None = None  # decoded from base64
    patch_type: str | None = None


class _Review(Struct, rename="camel"):
    api_version: str
    kind: str
    response: _Response


def digest_of(subject: Json) -> bytes:
    return hashlib.sha256(orjson.dumps(subject, option=orjson.OPT_SORT_KEYS)).digest()


def case_of(
    request: JsonObject, path: str, allowed: bool | None = None, digest: bytes = b"", error: str = ""
) -> Case:
    """Leave a gap for the UID: each request gets a new one, as from an API server."""
    rest = orjson.dumps({key: value for key, value in request.items() if key != "uid"})
    head = b'{"kind":"AdmissionReview","apiVersion":"admission.k8s.io/v1","request":{"uid":"'
    subject = "/".join(str(part) for part in (request.get("namespace"), request.get("name")) if part)
    name = f"{request['operation']} {request['kind']['kind']} {subject}"
    return Case(path, head, b'",' + rest[1:] + b"}", name, allowed, digest, error)


class Judge:
    """Remembers the patches that were right, since applying one costs more than sending a request."""

    def __init__(self) -> None:
        self._decode = msgspec.json.Decoder(_Review).decode
        self._right_patches: set[tuple[Case, bytes]] = set()

    def judge(self, case: Case, uid: str, body: bytes, unevaluated: str = "") -> tuple[RequestOutcome, str]:
        """Return the outcome and, unless it is OK, what was amiss."""
        try:
            review = self._decode(body)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            return RequestOutcome.INVALID, f"the answer is not an AdmissionReview: {error}"
        response = review.response
        if review.kind != "AdmissionReview" or review.api_version != "admission.k8s.io/v1":
            return RequestOutcome.INVALID, f"the answer is a {review.api_version} {review.kind}"
        if response.uid != uid:
            return RequestOutcome.INVALID, "the answer has another request's uid"
        if unevaluated:
            failed_open = response.allowed and case.allowed is False
            return (
                RequestOutcome.FAILED_OPEN if failed_open else RequestOutcome.UNEVALUATED,
                f"the gateway says: {unevaluated}",
            )
        if case.allowed is not None and response.allowed != case.allowed:
            if response.allowed:
                return RequestOutcome.WRONG, "allowed, but the policies deny it"
            message = response.status.message if response.status else ""
            return RequestOutcome.WRONG, f"denied, but the policies allow it: {message}"
        if response.patch and response.patch_type != "JSONPatch":
            return RequestOutcome.INVALID, "the answer has a patch, but no patchType JSONPatch"
        if response.allowed and (response.patch or case.digest):
            return self._judge_patch(case, uid, response.patch or b"[]")
        return _RIGHT

    def _judge_patch(self, case: Case, uid: str, patch: bytes) -> tuple[RequestOutcome, str]:
        if (case, patch) in self._right_patches:
            return _RIGHT
        subject = orjson.loads(case.head + uid.encode() + case.tail)["request"].get("object")
        try:
            patched = apply_patch(subject, msgspec.json.decode(patch, type=list[JsonObject]))
        except (EvalError, msgspec.DecodeError, UnicodeDecodeError) as error:
            return RequestOutcome.INVALID, f"the patch does not apply: {error}"
        if case.digest and digest_of(patched) != case.digest:
            return RequestOutcome.WRONG, f"the policies call for another mutation than {patch.decode()}"
        if len(self._right_patches) < _MAX_KNOWN_PATCHES:
            self._right_patches.add((case, patch))
        return _RIGHT
