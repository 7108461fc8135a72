"""What a load test is asked to do. The fields are named after the flags of `ostiary bench`."""

from typing import Any

from msgspec import Struct


class BenchOptions(Struct, frozen=True, kw_only=True):
    paths: list[str]  # of policies
    overrides: dict[str, Any]  # of the settings that a BenchTargets document can make

    burst_size: int
    connections: int | None
    warmup: float
    find_max: bool

    traffic: list[str] | None
    mix: str | None
    violations: float | None
    reviews: int
    seed: int
    webhook: str | None

    targets: str | None
    baseline: str | None
    tolerance: float

    # For the gateway that is started.
    workers: int | None
    allow_http: list[str] | None

    # For another webhook.
    url: str | None
    ca: str | None
    server_name: str | None
    insecure: bool
    client_cert: str | None
    client_key: str | None
    pid: int | None
    metrics_url: str | None

    timeout: float
    processes: int
    remote_processes: int
    listen: tuple[str, int] | None
