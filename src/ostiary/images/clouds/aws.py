"""Logins for ECR and keys from AWS KMS, with the credentials that the AWS SDK finds."""

import base64
import os
import re
import threading
from functools import lru_cache
from typing import Any

import botocore.session
from botocore.config import Config

from ostiary.images.clouds.answers import CALL_SECONDS, ServiceKey
from ostiary.images.clouds.helpers import AWS_REGION, ECR_HOST
from ostiary.images.keys import key_in, pem_of
from ostiary.images.logins import Login
from ostiary.model.lookups import LookupFailed

_KMS_HOST = (
    rf"(?:vpce-[a-z0-9-]+\.)?kms(?:-fips)?\.(?P<region>{AWS_REGION})\."
    r"(?:(?:vpce\.)?amazonaws\.com(?:\.cn)?|api\.aws)"
)
_SESSION_LOCK = threading.Lock()  # Clients can be shared between threads, but a session cannot.


def login(host: str) -> Login:
    place = re.fullmatch(ECR_HOST, host)
    assert place
    reply = _client("ecr", place["region"], fips=bool(place["fips"])).get_authorization_token()
    user, _, password = base64.b64decode(reply["authorizationData"][0]["authorizationToken"]).partition(b":")
    return Login(user.decode(), password.decode())


def public_key(endpoint: str, key: str, region: str) -> ServiceKey:
    """The request carries Ostiary's signature, so it goes only to AWS or to where the SDK was pointed."""
    url = ""
    if at_aws := re.fullmatch(_KMS_HOST, endpoint):
        url, region = f"https://{endpoint}", region or at_aws["region"]
    elif endpoint:
        url = os.environ.get("AWS_ENDPOINT_URL_KMS") or os.environ.get("AWS_ENDPOINT_URL", "")
        if url.partition("://")[2].rstrip("/") != endpoint:
            raise LookupFailed(f"{endpoint} is not a host of AWS KMS; allow it with AWS_ENDPOINT_URL_KMS")
    # Go's SDK, and so cosign, reads AWS_REGION. Python's does not.
    reply = _client("kms", region or os.environ.get("AWS_REGION", ""), url).get_public_key(KeyId=key)
    if reply["KeyUsage"] != "SIGN_VERIFY":
        raise LookupFailed("it is not a key for signing")
    algorithm = reply["SigningAlgorithms"][0]  # as cosign picks it
    bits = algorithm.partition("_SHA_")[2]
    return ServiceKey(pem_of(key_in(reply["PublicKey"])), bits and f"sha{bits}", "_PSS_" in algorithm)


@lru_cache(maxsize=1)
def _session() -> Any:
    return botocore.session.get_session()


def _client(service: str, region: str, url: str = "", fips: bool = False) -> Any:
    config = Config(
        connect_timeout=CALL_SECONDS,
        read_timeout=CALL_SECONDS,
        retries={"mode": "standard", "total_max_attempts": 2},
        use_fips_endpoint=fips or None,
    )
    with _SESSION_LOCK:
        return _session().create_client(service, region or None, endpoint_url=url or None, config=config)
