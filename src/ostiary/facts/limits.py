"""The bounds on live lookups."""

from msgspec import Struct


class Limits(Struct, frozen=True):
    seconds: float = 8  # inside a webhook's default timeout, so that the cause reaches the user
    max_bytes: int = 8 << 20
    concurrency: int = 64
    watches: int = 200
    idle_seconds: float = 600  # after which a watch or an entry that nothing reads is dropped
