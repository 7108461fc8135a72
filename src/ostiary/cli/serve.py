"""`ostiary serve`: its flags."""

import argparse
import sys
import tempfile
from pathlib import Path

from ostiary.cli import serve_cluster
from ostiary.cli.flags.cluster import add_lookup_flags
from ostiary.cli.flags.images import add_image_flags
from ostiary.cli.flags.values import UsageError, seconds
from ostiary.cli.network_flags import host, is_url, port_or_zero
from ostiary.cli.worker import add_worker_flags, count, processes, socket_folder
from ostiary.servers import recorder as serve_record
from ostiary_gateway.settings import Objective, Settings
from ostiary_proto.channel import configure_grpc

_EXAMPLES = """examples:
  ostiary serve                                  the starter policies, with two curl lines to try
  ostiary serve policies/                        files and folders, reloaded when they change
  ostiary serve policies/ --host 0.0.0.0 --tls-cert tls.crt --tls-key tls.key
  ostiary serve --kubeconfig ~/.kube/config --webhook-url https://127.0.0.1:9443"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EXAMPLES
    parser.add_argument("paths", nargs="*", metavar="PATH", help="policy files and folders")
    parser.add_argument(
        "--shadow", action="store_true", help="evaluate and count, but never deny, patch or warn"
    )
    _add_network_flags(parser.add_argument_group("network"))
    capacity = parser.add_argument_group("processes")
    add_worker_flags(capacity, "use the workers that `ostiary worker` runs on this folder, and start none")
    capacity.add_argument(
        "--fronts", type=processes, default=1, metavar="N", help="processes that share the port (default: 1)"
    )
    capacity.add_argument(
        "--max-queue",
        type=count,
        default=4096,
        metavar="N",
        help="unanswered reviews per front (default: 4096)",
    )
    _add_monitoring_flags(parser.add_argument_group("monitoring"))
    add_lookup_flags(parser.add_argument_group("lookups"))
    add_image_flags(parser)
    serve_cluster.configure(parser)
    serve_record.configure(parser)


def _add_network_flags(group: argparse._ActionsContainer) -> None:
    group.add_argument(
        "--host", type=host, default="127.0.0.1", help="the address of both ports (default: 127.0.0.1)"
    )
    group.add_argument(
        "--port", type=port_or_zero, default=9443, help="for reviews; 0 picks one (default: 9443)"
    )
    group.add_argument(
        "--metrics-port",
        type=port_or_zero,
        default=9090,
        metavar="PORT",
        help="for metrics and probes (default: 9090)",
    )
    group.add_argument(
        "--tls-cert", metavar="FILE", help="a PEM certificate chain (default: a self-signed one)"
    )
    group.add_argument("--tls-key", metavar="FILE", help="its PEM key")
    group.add_argument("--client-ca", metavar="FILE", help="require a client certificate that this CA signed")
    for flag, kind, default, about in (
        ("--read-timeout", _positive_seconds, "10s", "how long a handshake or a body may take"),
        ("--idle-timeout", _positive_seconds, "120s", "how long a connection may go without a request"),
        ("--drain-delay", seconds, "0s", "how long to keep listening after SIGTERM"),
    ):
        group.add_argument(
            flag, type=kind, default=default, metavar="TIME", help=f"{about} (default: {default})"
        )


def _add_monitoring_flags(group: argparse._ActionsContainer) -> None:
    group.add_argument(
        "--slo-latency",
        type=_positive_seconds,
        default="18ms",
        metavar="TIME",
        help="a slower review is bad, and is logged (default: 18ms)",
    )
    for flag, default, about in (
        ("--slo-latency-target", "99", "reviews that must be that quick"),
        ("--slo-availability-target", "99.9", "reviews that must get a verdict"),
    ):
        group.add_argument(
            flag, type=_target, default=default, metavar="PERCENT", help=f"{about} (default: {default})"
        )
    group.add_argument("--kyverno-metrics", action="store_true", help="also export Kyverno's metric names")
    group.add_argument(
        "--otlp-endpoint", default="", metavar="URL", help="send traces here, by OTLP over HTTP"
    )
    group.add_argument(
        "--trace-sample",
        type=_share,
        default="1",
        metavar="PERCENT",
        help="reviews to trace when the API server does not say (default: 1)",
    )


def run(arguments: argparse.Namespace) -> int:
    if bool(arguments.tls_cert) != bool(arguments.tls_key):
        raise UsageError("give both --tls-cert and --tls-key, or neither")
    if arguments.otlp_endpoint and not is_url(arguments.otlp_endpoint):
        raise UsageError("--otlp-endpoint is not a URL; write it like http://collector:4318")
    configure_grpc()
    # Reading policies and writing metrics happen in threads, which must not hold up reviews for long.
    sys.setswitchinterval(0.001)

    import uvloop

    from ostiary.servers.gateway import serve

    with tempfile.TemporaryDirectory(prefix="ostiary-") as folder:
        uvloop.run(serve(_settings(arguments, Path(folder)), arguments))
    return 0


def _settings(arguments: argparse.Namespace, folder: Path) -> Settings:
    named_alike = (
        *("host", "port", "metrics_port", "workers", "fronts", "max_queue", "read_timeout", "idle_timeout"),
        *("drain_delay", "shadow", "kyverno_metrics", "otlp_endpoint", "log_level"),
    )
    return Settings(
        folder=folder,
        socket_folder=socket_folder(arguments.socket_dir or folder),
        own_workers=not arguments.socket_dir,
        objective=Objective(
            arguments.slo_latency, arguments.slo_latency_target, arguments.slo_availability_target
        ),
        trace_share=arguments.trace_sample,
        **{name: getattr(arguments, name) for name in named_alike},
    )


def _positive_seconds(text: str) -> float:
    if not (duration := seconds(text)):
        raise argparse.ArgumentTypeError("must be longer than 0")
    return duration


def _share(text: str) -> float:
    try:
        if 0 <= (percent := float(text.removesuffix("%"))) <= 100:
            return round(percent / 100, 12)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f'"{text}" is not a percentage; write it like 99 or 99.9')


def _target(text: str) -> float:
    if not 0.01 < (share := _share(text)) < 1:
        raise argparse.ArgumentTypeError(f'"{text}" must be a percentage above 1 and below 100, like 99.9')
    return share
