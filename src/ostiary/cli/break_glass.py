"""`ostiary break-glass`: lift enforcement for one namespace or one policy, for a time."""

import argparse
import asyncio
from datetime import timedelta

from ostiary.cli.flags.cluster import add_cluster_flags
from ostiary.cli.flags.parser import FlagParser
from ostiary.cli.flags.values import seconds
from ostiary.model.errors import UsageError

EXAMPLES = """It works with every gateway down. With no TARGET it lists the lifts in force.
Replicas end a lift at its deadline; while none runs, it stays in force until --end.

examples:
  ostiary break-glass namespace/shop --for 30m --reason "INC-42: roll back the checkout"
  ostiary break-glass ClusterPolicy/signed-images --for 2h --reason "the registry is down"
  ostiary break-glass
  ostiary break-glass namespace/shop --end"""

_SHORTEST, _LONGEST = timedelta(seconds=1), timedelta(hours=24)
_LONGEST_REASON = 400


def configure(parser: FlagParser) -> None:
    parser.add(
        "target",
        nargs="?",
        metavar="TARGET",
        help="namespace/NAME, or a policy as KIND/NAME or KIND/NAMESPACE/NAME",
    )
    parser.add("--for", dest="length", type=_length, metavar="TIME", help="how long to lift it, up to 24h")
    parser.add("--reason", type=_reason, metavar="TEXT", help="why, for the record")
    parser.add("--end", action="store_true", help="end the lift of TARGET now")
    parser.add(
        "--refresh",
        action="store_true",
        help="rewrite the webhooks from the cluster's policies, as after deleting one while no replica runs",
    )
    add_cluster_flags(parser.add)
    parser.add("--context", help="of the kubeconfig (default: its current one)")
    parser.no_effect("--for", "--reason", reason="with --end", when=lambda given: given.end)
    parser.no_effect(
        "--for", "--reason", "--end", reason="without a TARGET", when=lambda given: given.target is None
    )


def run(arguments: argparse.Namespace) -> int:
    target = arguments.target
    if target is not None:
        parts = target.split("/")
        if len(parts) not in (2, 3) or not all(parts) or "*" in target:
            raise UsageError(f'"{target}" is not one target; write namespace/shop or ClusterPolicy/signed')
        if not arguments.end and not (arguments.length and arguments.reason):
            raise UsageError("a lift needs --for and --reason; to end one, pass --end")
    asyncio.run(_carry_out(arguments))
    return 0


async def _carry_out(arguments: argparse.Namespace) -> None:
    from ostiary.cluster.installation import Installation
    from ostiary.kube.client import Client
    from ostiary.tools.break_glass.actions import BreakGlass

    async with Client(arguments.kubeconfig, arguments.context) as client:
        where = Installation(arguments.namespace, arguments.name)
        glass = BreakGlass(client, where, lambda line: print(line, flush=True))
        if arguments.target and arguments.end:
            await glass.end(arguments.target)
        elif arguments.target:
            await glass.lift(arguments.target, arguments.length, arguments.reason)
        if arguments.refresh:
            await glass.refresh()
        await glass.show()


def _length(text: str) -> timedelta:
    length = timedelta(seconds=seconds(text))
    if not _SHORTEST <= length <= _LONGEST:
        raise argparse.ArgumentTypeError(f'"{text}" is not from 1s to 24h; a lift can be renewed')
    return length


def _reason(text: str) -> str:
    line = " ".join(text.split())
    if not 0 < len(line) <= _LONGEST_REASON or not line.isprintable():
        raise argparse.ArgumentTypeError(f"give 1 to {_LONGEST_REASON} printable characters")
    return line
