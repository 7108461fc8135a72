"""`ostiary adopt undo`: starts the old engine again, and then removes Ostiary."""

import argparse
import asyncio
from contextlib import suppress

from ostiary.cli.flags.parser import FlagParser
from ostiary.cli.flags.steps import add_engine_flags, add_step_flags, helm_release, step_runner
from ostiary.kube.client import Client
from ostiary.model.errors import InputError, OstiaryError
from ostiary.tools.adopting.looking.gatekeeper import labelled_to_ignore
from ostiary.tools.adopting.old_engine import GATEKEEPER, OldEngine, choose_engine, find_engines
from ostiary.tools.adopting.release import Release, find_release
from ostiary.tools.adopting.switching.switch import EngineSwitch
from ostiary.tools.adopting.switching.undo import undo_steps
from ostiary.tools.terminal import warn

EXAMPLES = """It works after any step, and with Ostiary down. Exits with 1 until every step is done.

examples:
  ostiary adopt undo
  ostiary adopt undo --gitops clusters/production/
"""


def configure(parser: FlagParser) -> None:
    add_engine_flags(parser)
    add_step_flags(parser)
    parser.add(
        "--force",
        action="store_true",
        help="remove Ostiary without waiting for the old engine, so that for a time nothing may enforce",
    )


def run(arguments: argparse.Namespace) -> int:
    return int(not (asyncio.run(_undo(arguments)) or arguments.dry_run))


async def _undo(arguments: argparse.Namespace) -> bool:
    helm = helm_release(arguments)
    async with Client(arguments.kubeconfig, arguments.context) as client:
        engines = await find_engines(client)
        engine = choose_engine(engines, arguments.engine)
        with suppress(InputError):  # Settings that cannot be read must not bar the way back.
            if release := await find_release(client, helm.where):
                _check_release(release, engine, engines)
        if engine.name == GATEKEEPER:
            labelled = await labelled_to_ignore(client, engine)
            for name in (name for name, may in labelled.items() if not may):
                warn(
                    f"Gatekeeper will exempt the namespace {name} by its label, which its flags do not allow"
                )
        switch = EngineSwitch(client, helm, engine.name)
        is_done = await step_runner(arguments).run(undo_steps(switch, waits=not arguments.force))
    if is_done:
        print(
            f"\n{engine.name} is {'starting' if arguments.force else 'in charge again'}, and Ostiary is removed."
        )
    return is_done


def _check_release(release: Release, engine: OldEngine, engines: list[OldEngine]) -> None:
    """Removing it must leave no other engine's policies unenforced."""
    stands_in = [
        each for each in engines if each is not engine and release.serves(each) and not each.enforces
    ]
    if not release.serves(engine) or (stands_in and not release.is_shadow):
        raise OstiaryError(
            f"this release did not replace {engine.name} alone; check --name, --namespace and --from"
        )
