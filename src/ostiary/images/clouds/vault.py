"""Keys from the transit engine of HashiCorp Vault, which is found by the variables that cosign reads."""

import base64
import os
from contextlib import closing

import hvac
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from ostiary.images.clouds.answers import CALL_SECONDS, ServiceKey
from ostiary.images.keys import pem_of
from ostiary.model.lookups import LookupFailed


def public_key(key: str) -> ServiceKey:
    """Each call makes a client, and so reads a token file that an agent has renewed."""
    if not (address := os.environ.get("VAULT_ADDR")):
        raise LookupFailed("VAULT_ADDR is not set")
    client = hvac.Client(address, timeout=CALL_SECONDS, namespace=os.environ.get("VAULT_NAMESPACE"))
    client.token = (client.token or "").strip()
    engine = os.environ.get("TRANSIT_SECRET_ENGINE_PATH") or "transit"
    with closing(client.adapter):
        data = client.secrets.transit.read_key(key, mount_point=engine)["data"]
    if not data["supports_signing"]:
        raise LookupFailed("it is not a key for signing")
    text = data["keys"][str(data["latest_version"])]["public_key"]
    if data["type"] == "ed25519":
        return ServiceKey(pem_of(Ed25519PublicKey.from_public_bytes(base64.b64decode(text))))
    return ServiceKey(text)
