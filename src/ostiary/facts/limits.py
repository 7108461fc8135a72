"""The bounds on live lookups."""

from msgspec import Struct


class Limits(Struct, frozen=True):
    seconds: float = 8  # inside a webhook's default timeout, so that the cause reaches the user
    max_bytes: int = 8 << 20
    concurrency: int = 64  # for cluster-wide policies
    tenant_concurrency: int = 8  # for each namespace's policies, beside those
    watches: int = 200
    tenant_watches: int = 20  # of those, how many one namespace's policies may start
    idle_seconds: float = 600  # after which a watch or an entry that nothing reads is dropped
