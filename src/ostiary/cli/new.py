"""`ostiary new`: writes a policy with its test, or tests for policies that exist."""

import argparse
import shlex
from pathlib import Path

from ostiary.cli.flags.parser import FlagParser
from ostiary.cli.flags.values import at_least
from ostiary.model.errors import UsageError
from ostiary.tools.scaffolding.new_files import refuse_existing, write_new
from ostiary.tools.scaffolding.new_policy import DIALECT_NAMES, policy_files

EXAMPLES = """examples:
  ostiary new require-team                                   a ValidatingPolicy and its test, in require-team/
  ostiary new require-team --dialect gatekeeper -o policies/team
  ostiary new --tests-for policy.yaml                        tests on objects made from the policy's own fields
  ostiary new --tests-for policy.yaml --recording traffic/   tests on real requests

No file is ever overwritten.
"""


def configure(parser: FlagParser) -> None:
    add = parser.add
    add("name", nargs="?", metavar="NAME", help="the new policy's name")
    add(
        "-d", "--dialect", choices=DIALECT_NAMES, default="cel", help="cel and classic are Kyverno's two APIs"
    )
    add("-o", "--output", metavar="FOLDER", help="where to write (default: NAME, or tests beside the policy)")
    add(
        "--tests-for",
        action="extend",
        nargs="+",
        default=[],
        metavar="POLICY",
        help="write tests for these policies; give their exceptions, parameters and CRDs too",
    )
    add("--recording", metavar="FOLDER", help="take the objects from what `ostiary serve --record` wrote")
    add(
        "--examples", type=at_least(1, 100), default=2, metavar="N", help="objects for each outcome of a rule"
    )
    parser.only_with("--tests-for", "--recording", "--examples")
    parser.no_effect("--dialect", reason="with --tests-for", when=lambda given: given.tests_for)


def run(arguments: argparse.Namespace) -> int:
    if bool(arguments.name) == bool(arguments.tests_for):
        raise UsageError("give either the name of a new policy, or --tests-for with one that exists")
    if arguments.tests_for:
        return _write_tests(arguments)
    folder = Path(arguments.output or arguments.name)
    _write(policy_files(arguments.name, arguments.dialect, folder))
    print(f"\nEdit them while this runs:\n  ostiary test --watch {shlex.quote(str(folder))}")
    return 0


def _write_tests(arguments: argparse.Namespace) -> int:
    from ostiary.tools.scaffolding.new_tests import SUITE_FILE, tests_for

    first = Path(arguments.tests_for[0])
    folder = Path(arguments.output or (first if first.is_dir() else first.parent) / "tests")
    refuse_existing([folder / SUITE_FILE])
    written = tests_for(arguments.tests_for, arguments.recording, folder, arguments.examples)
    _write(written.files)
    print(written.coverage)
    print(
        f"\nThe {written.rows} rows say what the policies do today. Check that each is what you mean, then run:"
    )
    print(f"  ostiary test --strict {shlex.quote(str(folder))}")
    return 0


def _write(files: dict[Path, str]) -> None:
    write_new(files)
    print(*(f"Wrote {path}" for path in files), sep="\n")
