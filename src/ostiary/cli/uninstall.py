"""`ostiary uninstall`: removes an installation, and what Helm leaves of it."""

import argparse
import asyncio

from ostiary.cli.flags.parser import FlagParser
from ostiary.cli.flags.steps import add_release_flags, helm_release
from ostiary.kube.client import Client
from ostiary.model.errors import OstiaryError
from ostiary.tools.adopting.old_engine import GATEKEEPER, KYVERNO, find_engines
from ostiary.tools.adopting.release import KYVERNOS_POLICIES, find_release
from ostiary.tools.adopting.switching.removal import removal_steps, withdrawing
from ostiary.tools.adopting.switching.steps import StepRunner

EXAMPLES = """It works whether or not Ostiary runs, and after `helm uninstall` too.
CRDs, policies, reports and generated objects stay.

examples:
  ostiary uninstall --dry-run
  ostiary uninstall --namespace policy-system
"""


def configure(parser: FlagParser) -> None:
    add_release_flags(parser)
    parser.add("--dry-run", action="store_true", help="only print the steps")


def run(arguments: argparse.Namespace) -> int:
    asyncio.run(_uninstall(arguments))
    return 0


async def _uninstall(arguments: argparse.Namespace) -> None:
    helm = helm_release(arguments)
    async with Client(arguments.kubeconfig, arguments.context) as client:
        engines, release = (
            await find_engines(client),
            await find_release(client, helm.where, with_settings=False),
        )
        for engine in engines:
            if release and release.serves(engine) and not engine.enforces:
                raise OstiaryError(
                    f"{engine.name} is stopped, so nothing would enforce its policies; `ostiary adopt undo` starts "
                    "it first. To have neither engine, run `helm uninstall`, and then this"
                )
        running = {each.name for each in engines if each.enforces}  # These write their own policies' status.
        left = tuple(KYVERNOS_POLICIES) if KYVERNO in running else ()
        steps = [
            *removal_steps(client, helm),
            withdrawing(client, left, gatekeeper=GATEKEEPER not in running),
        ]
        await StepRunner(arguments.dry_run, None, 0).run(steps)
