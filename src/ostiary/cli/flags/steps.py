"""The flags of the commands that change a cluster step by step."""

import argparse
from pathlib import Path

from ostiary.cli.flags.cluster import add_cluster_flags
from ostiary.cli.flags.parser import FlagParser
from ostiary.cli.flags.values import seconds
from ostiary.cluster.installation import Installation
from ostiary.tools.adopting.switching.helm import HelmRelease
from ostiary.tools.adopting.switching.steps import StepRunner


def add_release_flags(parser: FlagParser) -> None:
    add_cluster_flags(parser.add)
    parser.add("--context", help="of the kubeconfig (default: its current one)")


def add_engine_flags(parser: FlagParser) -> None:
    add_release_flags(parser)
    parser.add(
        "--from", dest="engine", choices=("kyverno", "gatekeeper"), help="the old engine, if there are both"
    )


def add_step_flags(parser: FlagParser) -> None:
    add = parser.add
    add("--dry-run", action="store_true", help="only print the steps")
    add(
        "--gitops",
        type=Path,
        metavar="DIR",
        help="write the next change there as files, in place of making it",
    )
    add("--timeout", type=seconds, default=300.0, metavar="TIME", help="for each wait (default: 5m)")


def helm_release(arguments: argparse.Namespace) -> HelmRelease:
    return HelmRelease(
        Installation(arguments.namespace, arguments.name), arguments.kubeconfig, arguments.context
    )


def step_runner(arguments: argparse.Namespace) -> StepRunner:
    return StepRunner(arguments.dry_run, arguments.gitops, arguments.timeout)
