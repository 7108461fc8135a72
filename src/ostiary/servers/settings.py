"""What each server is told at its start."""

from pathlib import Path

from msgspec import Struct

from ostiary.cluster.installation import Installation
from ostiary.facts.allow_list import UrlParts
from ostiary.facts.limits import Limits
from ostiary.images.settings import ImageSettings
from ostiary_gateway.settings import GatewaySettings


class LookupSettings(Struct, frozen=True):
    """What policies may ask of HTTP services and registries."""

    allowed_http: tuple[UrlParts, ...]
    limits: Limits
    images: ImageSettings


class TlsFiles(Struct, frozen=True):
    """Paths, each empty if it was not given."""

    certificate: str
    key: str
    client_ca: str


class RecordingSettings(Struct, frozen=True):
    folder: Path
    max_bytes: int
    share: float  # of all reviews


class ReplicaSettings(Struct, frozen=True, kw_only=True):
    """What a gateway needs to serve a cluster."""

    kubeconfig: str | None
    installation: Installation
    gatekeeper: bool
    cleanup_user: str
    certificate_seconds: float


class ServeSettings(Struct, frozen=True, kw_only=True):
    gateway: GatewaySettings
    paths: tuple[str, ...]  # of policy files and folders
    namespace: str
    exception_namespaces: tuple[str, ...]
    tls: TlsFiles
    lookups: LookupSettings
    replica: ReplicaSettings | None  # None to serve files alone
    recording: RecordingSettings | None


class ReportSettings(Struct, frozen=True, kw_only=True):
    api: str  # an API group, or "none"
    scan_seconds: float
    reports_per_second: int
    events_per_second: int
    sinks_file: str


class DashboardSettings(Struct, frozen=True, kw_only=True):
    host: str
    port: int  # 0 for no dashboard
    token_file: str
    gateway_metrics: tuple[str, ...]  # URLs


class ControllerSettings(Struct, frozen=True, kw_only=True):
    kubeconfig: str | None
    namespace: str
    name: str
    exception_namespaces: tuple[str, ...]
    gatekeeper: bool
    cleanup_user: str
    host: str
    port: int
    advertised_host: str
    metrics_port: int
    resync_seconds: float
    lease_seconds: float
    log_level: str
    lookups: LookupSettings
    reports: ReportSettings
    dashboard: DashboardSettings
