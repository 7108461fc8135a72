"""The flags that the commands which reach a cluster or outside services share."""

import argparse
import re

from ostiary.facts.allow_list import Place, parse_allowed
from ostiary.facts.limits import Limits
from ostiary.model.quantity import parse_quantity


def add_cluster_flags(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--kubeconfig", metavar="FILE", help="the cluster to use; a Pod needs none")
    parser.add_argument(
        "--namespace", type=_label, default="ostiary", help="where Ostiary is installed (default: ostiary)"
    )
    parser.add_argument(
        "--name",
        type=_label,
        default="ostiary",
        help="the name of the installation's Service and ConfigMap, and the start of its other objects' "
        "(default: ostiary)",
    )


def add_exception_flag(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--exception-namespace",
        action="append",
        metavar="PATTERN",
        help="where PolicyExceptions count; repeatable, and * is a wildcard (default: --namespace)",
    )
    parser.add_argument(
        "--gatekeeper",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="run the cluster's Gatekeeper policies too (default: yes)",
    )


def exception_namespaces(arguments: argparse.Namespace) -> list[str]:
    return list(arguments.exception_namespace or [arguments.namespace])


def add_lookup_flags(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--allow-http",
        action="append",
        type=_place,
        default=[],
        metavar="URL",
        help="let policies call this URL and what is under it; repeatable, and the host and port may hold * "
        "(default: none)",
    )
    parser.add_argument(
        "--max-lookup-size",
        type=_size,
        default=Limits().max_bytes,
        metavar="SIZE",
        help="the largest reply to an API or HTTP call (default: 8Mi)",
    )


def lookup_limits(arguments: argparse.Namespace) -> Limits:
    return Limits(max_bytes=arguments.max_lookup_size)


def _label(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", text):
        raise argparse.ArgumentTypeError(f'"{text}" is not a name; use lower-case letters, digits and dashes')
    return text


def _place(text: str) -> Place:
    try:
        return parse_allowed(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f'"{text}": {error}') from None


def _size(text: str) -> int:
    size = parse_quantity(text)
    if size is None or size.amount < 1:
        raise argparse.ArgumentTypeError(f'"{text}" is not a size; write it like 8Mi')
    return int(size.amount)
