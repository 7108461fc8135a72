"""The flags that put `ostiary serve` in a cluster. What it then does is imported only when it is wanted."""

import argparse

from ostiary.cli.flags.cluster import add_cluster_flags, add_exception_flag
from ostiary.cli.flags.values import UsageError, seconds
from ostiary.cli.network_flags import is_url, port
from ostiary.kube.config import in_pod
from ostiary_gateway.interface import Gateway

_SHORTEST_LIFETIME_SECONDS = 10


def configure(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("cluster")
    group.add_argument(
        "--cluster",
        action=argparse.BooleanOptionalAction,
        help="serve a cluster's policies (default: with --kubeconfig, or in a Pod with no PATH)",
    )
    add_cluster_flags(group)
    group.add_argument(
        "--webhook-url",
        type=_url,
        metavar="URL",
        help="where the API server reaches this gateway (default: the Service named by --name)",
    )
    group.add_argument(
        "--service-port", type=port, default=443, metavar="PORT", help="that Service's port (default: 443)"
    )
    group.add_argument(
        "--owner",
        default="",
        metavar="CLUSTERROLE",
        help="deleting this ClusterRole deletes the webhook configurations",
    )
    add_exception_flag(group)
    group.add_argument(
        "--controller-user",
        default="",
        metavar="USER",
        help="the controller's user name; a policy that needs rights which it lacks is refused",
    )
    group.add_argument(
        "--cleanup-user",
        default="",
        metavar="USER",
        help="the user that the controller deletes as (default: --controller-user)",
    )
    group.add_argument(
        "--certificate-lifetime",
        type=_lifetime,
        default="2160h",
        metavar="TIME",
        help="of the certificates kept in the Secret, which are renewed half-way (default: 2160h)",
    )


def wanted(arguments: argparse.Namespace) -> bool:
    chosen = arguments.cluster
    if chosen is None:
        chosen = bool(arguments.kubeconfig) or (in_pod() and not arguments.paths)
    if arguments.webhook_url and not chosen:
        raise UsageError("--webhook-url needs a cluster; add --kubeconfig or --cluster")
    return bool(chosen)


async def run(gateway: Gateway, arguments: argparse.Namespace) -> None:
    """Run until cancelled."""
    from ostiary.servers.replica import run_replica

    await run_replica(gateway, arguments)


def _url(text: str) -> str:
    if not (is_url(text) and text.startswith("https://")) or set(text) & set("@?#"):
        raise argparse.ArgumentTypeError(
            f'"{text}" cannot be a webhook\'s URL; write it like https://host:9443'
        )
    return text


def _lifetime(text: str) -> float:
    if (lifetime := seconds(text)) < _SHORTEST_LIFETIME_SECONDS:
        raise argparse.ArgumentTypeError(f"must be {_SHORTEST_LIFETIME_SECONDS}s or longer")
    return lifetime
