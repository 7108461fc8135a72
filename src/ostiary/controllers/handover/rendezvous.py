"""How a gateway finds the leading controller, and how each proves itself to the other.

The leader's address is in its Lease. For each term it makes two key pairs: its own stays in its memory,
and the gateways' goes in a Secret beside its certificate.
"""

from base64 import b64decode, b64encode

from msgspec import Struct

from ostiary.kube.client import Client
from ostiary.kube.resources import LEASES, SECRETS
from ostiary.model.errors import OstiaryError
from ostiary.model.values import dig

ADDRESS = "ostiary.io/handover-v1"
SERVER_NAME = "ostiary-controller"


class Keys(Struct, frozen=True):
    """One side's part in mutual TLS, as PEM."""

    trusted: bytes
    certificate: bytes
    key: bytes


def lease_name(installation: str) -> str:
    return f"{installation}-controller"


async def publish_keys(client: Client, namespace: str, installation: str) -> Keys:
    """Make and store the keys for a new term, and return the controller's."""
    from ostiary.controllers.serving.issuing import self_signed

    # Each is trusted only while the term lasts.
    own, theirs = (self_signed(name, [name], days=3650) for name in (SERVER_NAME, "ostiary-gateway"))
    parts = {"ca.crt": own[0], "tls.crt": theirs[0], "tls.key": theirs[1]}
    data = {key: b64encode(pem).decode() for key, pem in parts.items()}
    name = f"{installation}-handover"
    if secret := await client.get(SECRETS, name, namespace):
        await client.replace(SECRETS, secret | {"data": data})
    else:
        await client.create(SECRETS, {"metadata": {"name": name, "namespace": namespace}, "data": data})
    return Keys(theirs[0], *own)


async def find_leader(client: Client, namespace: str, installation: str) -> tuple[str, Keys]:
    """The leader's address and a gateway's keys. Raises OstiaryError while there is no leader."""
    lease = await client.get(LEASES, lease_name(installation), namespace)
    address = dig(lease, "metadata", "annotations", ADDRESS)
    data = dig(await client.get(SECRETS, f"{installation}-handover", namespace), "data") or {}
    parts = [b64decode(data.get(key, "")) for key in ("ca.crt", "tls.crt", "tls.key")]
    if not (address and dig(lease, "spec", "holderIdentity") and all(parts)):
        raise OstiaryError("no controller is leading")
    return address, Keys(*parts)
