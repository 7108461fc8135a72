"""Logins for Google's registries and keys from Cloud KMS, with the application's default credentials."""

from functools import lru_cache, partial
from typing import Any

import google.auth
from google.auth.transport.requests import AuthorizedSession, Request

from ostiary.images.clouds.answers import CALL_SECONDS, ServiceKey
from ostiary.images.logins import Login
from ostiary.model.lookups import LookupFailed
from ostiary.model.values import JsonObject

_KMS = "https://cloudkms.googleapis.com/v1"
_SCOPE = "https://www.googleapis.com/auth/cloud-platform"


def login(host: str) -> Login:
    credentials = _credentials()
    if not credentials.valid:
        credentials.refresh(partial(Request(), timeout=CALL_SECONDS))
    return Login("oauth2accesstoken", credentials.token)


def public_key(key: str, version: str) -> ServiceKey:
    reply = _read(f"{key}/cryptoKeyVersions/{version or _newest_version(key)}/publicKey")
    algorithm = reply["algorithm"]  # such as EC_SIGN_P256_SHA256
    if "_SIGN_" not in algorithm:
        raise LookupFailed("it is not a key for signing")
    bits = algorithm.partition("_SHA")[2]
    return ServiceKey(reply["pem"], bits and f"sha{bits}", "_PSS_" in algorithm)


def _newest_version(key: str) -> int:
    numbers: list[int] = []
    page = None
    while page != "":
        reply = _read(f"{key}/cryptoKeyVersions", filter="state=ENABLED", pageToken=page)
        numbers += (int(each["name"].rpartition("/")[2]) for each in reply.get("cryptoKeyVersions", ()))
        page = reply.get("nextPageToken", "")
    if not numbers:
        raise LookupFailed("it has no enabled version")
    return max(numbers)


def _read(path: str, **query: str | None) -> JsonObject:
    """Two plain reads do not justify the KMS client, which brings its own gRPC stack."""
    with AuthorizedSession(_credentials()) as session:  # type: ignore[no-untyped-call]
        reply = session.get(f"{_KMS}/{path}", params=query, timeout=CALL_SECONDS, allow_redirects=False)
    if reply.status_code != 200:
        raise LookupFailed(f"Cloud KMS answered with status {reply.status_code}")
    body: JsonObject = reply.json()
    return body


@lru_cache(maxsize=1)
def _credentials() -> Any:
    return google.auth.default(scopes=[_SCOPE])[0]
