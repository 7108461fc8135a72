"""The controller's flags for the scan, reports, Events, sinks and the dashboard."""

import argparse

from ostiary.cli.flags.values import UsageError, seconds
from ostiary.cli.network_flags import host, is_url, port_or_zero


def add_report_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reports")
    group.add_argument(
        "--report-api",
        choices=("wgpolicyk8s.io", "openreports.io", "none"),
        default="wgpolicyk8s.io",
        help="the API group of reports; none turns off the scan and the sinks too (default: wgpolicyk8s.io)",
    )
    group.add_argument(
        "--scan-interval",
        type=seconds,
        default="1h",
        metavar="TIME",
        help="between scans of every object (default: 1h)",
    )
    group.add_argument(
        "--report-rate", type=int, default=50, metavar="N", help="reports written a second (default: 50)"
    )
    group.add_argument(
        "--event-rate",
        type=int,
        default=10,
        metavar="N",
        help="Events written a second; 0 for none (default: 10)",
    )
    group.add_argument("--sinks", metavar="FILE", help="where to send new violations; see docs/sinks.md")
    group = parser.add_argument_group("dashboard")
    group.add_argument(
        "--dashboard-host",
        type=host,
        default="127.0.0.1",
        metavar="HOST",
        help="any but loopback needs a token (default: 127.0.0.1)",
    )
    group.add_argument(
        "--dashboard-port",
        type=port_or_zero,
        default=9092,
        metavar="PORT",
        help="0 for no dashboard (default: 9092)",
    )
    group.add_argument(
        "--dashboard-token-file", metavar="FILE", help="holds the token that viewers must give"
    )
    group.add_argument(
        "--gateway-metrics",
        action="append",
        default=[],
        metavar="URL",
        help="a gateway's /metrics, for costs and the SLO; repeatable (default: those of the chart's Pods)",
    )


def check_report_flags(arguments: argparse.Namespace) -> None:
    if arguments.scan_interval < 1:
        raise UsageError("--scan-interval must be 1s or longer")
    if arguments.report_rate < 1:
        raise UsageError("--report-rate must be 1 or more; for no reports, use --report-api none")
    if arguments.event_rate < 0:
        raise UsageError("--event-rate must be 0 or more")
    if arguments.sinks and arguments.report_api == "none":
        raise UsageError("--sinks hear of what reports hold; choose a --report-api")
    for url in arguments.gateway_metrics:
        if not is_url(url):
            raise UsageError(
                f'--gateway-metrics "{url}" is not a URL; write it like http://127.0.0.1:9090/metrics'
            )
