"""`ostiary controller`: the elected process that generates, mutates, deletes and reports in the background."""

import argparse

from ostiary.cli.flags.cluster import add_cluster_flags, add_exception_flag, add_lookup_flags
from ostiary.cli.flags.images import add_image_flags
from ostiary.cli.flags.values import UsageError, seconds
from ostiary.cli.network_flags import host, port
from ostiary.cli.report_flags import add_report_flags, check_report_flags
from ostiary.process.logs import LEVELS


def configure(parser: argparse.ArgumentParser) -> None:
    add_cluster_flags(parser)
    add_exception_flag(parser)
    add_lookup_flags(parser)
    add_image_flags(parser)
    parser.add_argument(
        "--cleanup-user",
        default="",
        metavar="USER",
        help="delete for cleanup policies and the TTL label as this user, by impersonation (default: as itself)",
    )
    parser.add_argument(
        "--host", type=host, default="127.0.0.1", help="the address to listen on (default: 127.0.0.1)"
    )
    parser.add_argument("--port", type=port, default=9444, help="for the gateways' hand-over (default: 9444)")
    parser.add_argument(
        "--advertise",
        type=host,
        metavar="HOST",
        help="where gateways reach this replica, such as its Pod IP (default: --host)",
    )
    parser.add_argument(
        "--metrics-port",
        type=port,
        default=9091,
        metavar="PORT",
        help="for /metrics, /healthz and /readyz (default: 9091)",
    )
    parser.add_argument(
        "--resync-interval",
        type=seconds,
        default="1h",
        metavar="TIME",
        help="how often rules for existing objects and synchronizing rules run again (default: 1h)",
    )
    parser.add_argument(
        "--lease-duration",
        type=seconds,
        default="15s",
        metavar="TIME",
        help="how long a standby waits for a silent leader (default: 15s)",
    )
    parser.add_argument("--log-level", choices=LEVELS, default="info", help="(default: info)")
    add_report_flags(parser)
    parser.epilog = (
        "examples:\n  ostiary controller --kubeconfig ~/.kube/config         beside a gateway on this machine\n"
        "  ostiary controller --host 0.0.0.0 --advertise $POD_IP  in a Pod, as the chart runs it"
    )


def run(arguments: argparse.Namespace) -> int:
    if arguments.host in ("", "0.0.0.0", "::") and not arguments.advertise:
        raise UsageError(
            f'gateways cannot reach --host "{arguments.host}"; add --advertise with this Pod\'s IP'
        )
    if min(arguments.resync_interval, arguments.lease_duration) < 1:
        raise UsageError("--resync-interval and --lease-duration must be 1s or longer")
    check_report_flags(arguments)
    import uvloop

    from ostiary_proto.channel import configure_grpc

    configure_grpc()
    from ostiary.servers.controller import run_controller

    try:
        uvloop.run(run_controller(arguments))
    except ExceptionGroup as group:
        first: BaseException = group
        while isinstance(first, ExceptionGroup):
            first = first.exceptions[0]
        raise first from None
    return 0
