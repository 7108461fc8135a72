"""`ostiary adopt take-over`: compares, makes Ostiary enforce, and then stops the old engine."""

import argparse
import shlex
from contextlib import ExitStack

from ostiary.cli.adopt.trial import add_trial_flags, run_trial
from ostiary.cli.flags.parser import FlagParser
from ostiary.cli.flags.steps import step_runner
from ostiary.model.errors import OstiaryError
from ostiary.tools.adopting.concerns import Concern, Gravity
from ostiary.tools.adopting.switching.take_over import take_over_steps

EXAMPLES = """It refuses while a finding is neither mended nor accepted. Exits with 1 until every step is done.

examples:
  ostiary adopt take-over --dry-run
  ostiary adopt take-over --accept twice:ClusterPolicy/add-sidecar
  ostiary adopt take-over --gitops clusters/production/
"""


def configure(parser: FlagParser) -> None:
    add_trial_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    with ExitStack() as cleanup:
        trial = run_trial(arguments, cleanup)
        if trial.standing:
            raise OstiaryError(_refusal(trial.standing))
        if trial.standing is None and not arguments.dry_run:
            return 1
        is_done = trial.cluster.wait(step_runner(arguments).run(take_over_steps(trial.switch, trial.found)))
    name = trial.switch.name
    if is_done and trial.found.staying:
        if not trial.found.engine.enforces:
            raise OstiaryError(
                f"nothing enforces {', '.join(trial.found.staying)}, since {name} is stopped or muted; take those "
                "out of config.excludePolicies, or run `ostiary adopt undo`"
            )
        print(
            f"\nBoth engines enforce, since {name} keeps {', '.join(trial.found.staying)}. To finish, rewrite or "
            "delete those, take them out of config.excludePolicies, and run this again."
        )
    elif is_done:
        print(f"\nOstiary enforces, and {name} is stopped. `ostiary adopt undo` goes back.")
    return int(not (is_done or arguments.dry_run))


def _refusal(standing: list[Concern]) -> str:
    if any(each.gravity is Gravity.BLOCKS for each in standing):
        return "not taking over until what must be mended, above, is"
    flags = shlex.join(f"--accept={name}" for name in dict.fromkeys(each.id for each in standing))
    return f"not taking over while findings are open. Mend them, or accept them with: {flags}"
