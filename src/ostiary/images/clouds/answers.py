"""What the modules of the services have in common."""

from msgspec import Struct

CALL_SECONDS = 5  # to connect, and again to read


class ServiceKey(Struct, frozen=True):
    """A public key, and how it signs where the service dictates that."""

    pem: str
    hash: str = ""
    pss: bool = False
