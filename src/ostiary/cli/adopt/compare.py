"""`ostiary adopt compare`: installs a shadow, and sets its verdicts beside the old engine's."""

import argparse
from contextlib import ExitStack

from ostiary.cli.adopt.trial import add_trial_flags, run_trial
from ostiary.cli.flags.parser import FlagParser

EXAMPLES = """Exits with 1 while anything stands in the way of a take-over.

examples:
  ostiary adopt compare --set image.repository=registry.example.com/ostiary
  ostiary adopt compare -r tests/violations/ --accept 'setting:kube-system'
  ostiary adopt compare --gitops clusters/production/
"""


def configure(parser: FlagParser) -> None:
    add_trial_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    with ExitStack() as cleanup:
        standing = run_trial(arguments, cleanup).standing
    if standing == []:
        print("\nNothing stands in the way. Next: `ostiary adopt take-over`")
    return int(standing != [] and not arguments.dry_run)
