"""`ostiary play`: a page on loopback that judges a policy and an object as they are typed."""

import argparse
import asyncio
import os
import sys
import webbrowser
from threading import Thread

from ostiary.cli.flags.parser import FlagParser
from ostiary.cli.flags.values import port_or_zero
from ostiary.process.signals import on_stop_signal
from ostiary.tools.playground.examples import starting_points
from ostiary.tools.playground.server import Playground

EXAMPLES = """examples:
  ostiary play
  ostiary play policy.yaml -r pod.yaml     start from these; the files are never written
  ostiary play --port 8765 --no-browser    for an SSH tunnel to the same port

It listens on 127.0.0.1 only, and the address that it prints holds the token that the page needs.
"""


def configure(parser: FlagParser) -> None:
    add = parser.add
    add("paths", nargs="*", metavar="POLICY", help="a file to start from")
    add(
        "-r",
        "--resource",
        action="append",
        default=[],
        metavar="PATH",
        help="a file of objects to start from",
    )
    add("--port", type=port_or_zero, default=0, help="(default: any that is free)")
    add("--no-browser", action="store_true", help="only print the address")


def run(arguments: argparse.Namespace) -> int:
    playground = Playground(starting_points(arguments.paths, arguments.resource))
    asyncio.run(_serve(playground, arguments.port, opens=not arguments.no_browser and _has_a_desktop()))
    return 0


async def _serve(playground: Playground, port: int, *, opens: bool) -> None:
    stop = on_stop_signal()
    async with playground.serving(port) as url:
        print(f"The playground is at {url}\nCtrl-C stops it.", flush=True)
        if opens:  # Some browsers do not return until they are closed.
            Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        await stop.wait()


def _has_a_desktop() -> bool:
    """Without one, a text browser would take the terminal."""
    has_display = sys.platform == "darwin" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))
    return has_display and sys.stdout.isatty()
