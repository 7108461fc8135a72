"""Logins for ACR and keys from Key Vault, with the credentials that the Azure SDK finds."""

from functools import lru_cache
from typing import Any

import requests
from azure.identity import DefaultAzureCredential
from azure.keyvault.keys import KeyClient
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from ostiary.images.clouds.answers import CALL_SECONDS, ServiceKey
from ostiary.images.keys import pem_of
from ostiary.images.logins import Login
from ostiary.model.lookups import LookupFailed

_REGISTRY_SCOPE = "https://containerregistry.azure.net/.default"
_TOKEN_USER = "00000000-0000-0000-0000-000000000000"
_PATIENCE: dict[str, Any] = {
    "connection_timeout": CALL_SECONDS,
    "read_timeout": CALL_SECONDS,
    "retry_total": 1,
}
_CURVES = {
    "P-256": ec.SECP256R1(),
    "P-256K": ec.SECP256K1(),
    "P-384": ec.SECP384R1(),
    "P-521": ec.SECP521R1(),
}
_RSA_HASHES = {3072: "sha384", 4096: "sha512"}  # as cosign picks them


def login(host: str) -> Login:
    """Exchange a token that is good only for registries for one that is good only for this one."""
    token = _credential().get_token(_REGISTRY_SCOPE).token
    form = {"grant_type": "access_token", "service": host, "access_token": token}
    reply = requests.post(
        f"https://{host}/oauth2/exchange", form, timeout=CALL_SECONDS, allow_redirects=False
    )
    if reply.status_code != 200:
        raise LookupFailed(f"{host} answered the token exchange with status {reply.status_code}")
    return Login(_TOKEN_USER, reply.json()["refresh_token"])


def public_key(host: str, key: str, version: str) -> ServiceKey:
    with KeyClient(f"https://{host}", _credential(), permit_redirects=False, **_PATIENCE) as client:
        found = client.get_key(key, version or None)
    if found.properties.enabled is False:
        raise LookupFailed("it is disabled")
    parts: Any = found.key  # a JSON web key
    if parts.n:
        public = rsa.RSAPublicNumbers(int.from_bytes(parts.e), int.from_bytes(parts.n)).public_key()
        return ServiceKey(pem_of(public), _RSA_HASHES.get(public.key_size, ""))
    point = ec.EllipticCurvePublicNumbers(
        int.from_bytes(parts.x), int.from_bytes(parts.y), _CURVES[parts.crv]
    )
    return ServiceKey(pem_of(point.public_key()))


@lru_cache(maxsize=1)
def _credential() -> DefaultAzureCredential:
    return DefaultAzureCredential(**_PATIENCE)
