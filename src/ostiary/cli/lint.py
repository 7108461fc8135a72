"""`ostiary lint`: finds policies that load but hurt."""

import argparse
import time
from functools import partial

from ostiary.cli.flags.exceptions import add_exception_namespace_flag
from ostiary.cli.flags.parser import FlagParser
from ostiary.model.errors import InputError
from ostiary.tools.inputs.policy_files import read_policy_files
from ostiary.tools.inputs.resources import read_objects
from ostiary.tools.linting import output
from ostiary.tools.linting.linter import lint
from ostiary.tools.linting.problems import CHECKS, LEVELS, Problem
from ostiary.tools.terminal import warn

EXAMPLES = """examples:
  ostiary lint policies/
  ostiary lint policies/ crds/ -r manifests/     with custom kinds, and real objects to try mutations on
  ostiary lint policies/ --cluster               with the kinds and the version of your cluster
  ostiary lint policies/ -o sarif > lint.sarif

checks:
""" + "\n".join(f"  {check:<23}{text}" for check, text in CHECKS.items())


def configure(parser: FlagParser) -> None:
    add = parser.add
    add("paths", nargs="+", metavar="PATH", help="policies, exceptions, bindings and CRDs; - for stdin")
    add("-r", "--resource", action="append", default=[], metavar="PATH", help="objects to try mutations on")
    add_exception_namespace_flag(add, default="ostiary, and one elsewhere is only a note")
    add("-c", "--cluster", action="store_true", help="check against a cluster's schemas, custom kinds too")
    add("--kubeconfig", metavar="FILE", help="(default: as kubectl finds it)")
    add("--context", help="the kubeconfig's context")
    parser.only_with("--cluster", "--kubeconfig", "--context")
    add("-o", "--output-format", "--format", choices=("text", "json", "sarif"), default="text")
    add("--ignore", action="append", default=[], choices=CHECKS, metavar="CHECK", help="leave a check out")
    add(
        "--fail-on",
        choices=(*LEVELS, "never"),
        default="warning",
        help="exit with 1 for a problem of this level or above",
    )


def run(arguments: argparse.Namespace) -> int:
    faults: list[InputError] = []
    files = read_policy_files(arguments.paths, warn, faults.append, strict=True)
    unreadable = [Problem("invalid", "error", error.problem, error.origin) for error in faults]
    resources = read_objects(arguments.resource, warn)
    if arguments.resource and not resources:
        warn(f"there is no object in {', '.join(arguments.resource)}")
    served = None
    if arguments.cluster:
        from ostiary.tools.linting.cluster_schemas import cluster_schemas

        served = partial(cluster_schemas, arguments.kubeconfig, arguments.context)
    found, checked, screening = lint(
        files.documents, resources, time.time(), arguments.exception_namespace or (), served
    )
    if not (checked or unreadable):
        raise InputError(f"there is no policy or exception in {', '.join(arguments.paths)}")
    problems = [problem for problem in (*unreadable, *found) if problem.check not in arguments.ignore]
    problems.sort(key=lambda problem: (problem.origin.file, problem.origin.line))
    if arguments.output_format == "text":
        print(output.as_text(problems, checked, screening))
    else:
        print((output.as_json if arguments.output_format == "json" else output.as_sarif)(problems))
    failing = () if arguments.fail_on == "never" else LEVELS[LEVELS.index(arguments.fail_on) :]
    return int(any(problem.level in failing for problem in problems))
