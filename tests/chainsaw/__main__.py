"""The runner's command line."""

import argparse
import json
import signal
import sys
import threading
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from tests.chainsaw.cluster_setup import install
from tests.chainsaw.suite import STAGES, all_scenarios, listed_exceptions, run_all, sample, scenarios_under
from tests.support.control_plane import ControlPlane


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="python -m tests.chainsaw",
        description="Run Kyverno's Chainsaw scenarios against Ostiary on real control planes. "
        "Exit 1 if one fails that tests/chainsaw/exceptions does not list.",
    )
    parser.add_argument("names", nargs="*", help="prefixes or globs, such as generate/policy; default: all")
    parser.add_argument("--stage", choices=STAGES)
    parser.add_argument("--sample", action="store_true", help="only those that CI runs")
    parser.add_argument(
        "--folder", type=Path, help="take every scenario under this folder in place of the index"
    )
    parser.add_argument("--shards", type=int, default=2, help="control planes (default: 2)")
    parser.add_argument("--patience", type=float, default=90, help="seconds for an assertion (default: 90)")
    parser.add_argument("--output", type=Path, default=Path(".chainsaw_cache"), help="for results and logs")
    parser.add_argument("--resume", action="store_true", help="leave out those whose last result was a pass")
    arguments = parser.parse_args()
    if arguments.shards < 1:
        parser.error("--shards must be 1 or more")
    return arguments


def choose(arguments):
    sampled = {name for stage in STAGES for name in sample(stage)}
    return [
        scenario
        for scenario in (scenarios_under(arguments.folder) if arguments.folder else all_scenarios())
        if arguments.stage in (None, scenario.stage)
        and (not arguments.sample or scenario.name in sampled)
        and any(fnmatchcase(scenario.name, f"{name}*") for name in arguments.names or [""])
    ]


def last_problems(results):
    rows = map(json.loads, results.read_text().splitlines())
    return {row["name"]: row["problem"] for row in rows}


def main():
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        chosen, excepted = choose(arguments), listed_exceptions()
    except pytest.skip.Exception as missing:
        sys.exit(missing.msg)
    if not chosen:
        sys.exit("no scenario matches")
    arguments.output.mkdir(parents=True, exist_ok=True)
    results = arguments.output / "results.jsonl"
    results.touch()
    earlier = last_problems(results) if arguments.resume else {}
    due = [scenario for scenario in chosen if earlier.get(scenario.name) != ""]
    lock, ran = threading.Lock(), []

    @contextmanager
    def open_cluster(shard):
        needs_controller = any(scenario.stage == "background" for scenario in due)
        logs = arguments.output.resolve() / f"shard-{shard}"
        with ControlPlane() as plane, install(plane, needs_controller, logs):
            yield plane.api

    def record(outcome, shard):
        name, problem = outcome.scenario.name, outcome.problem
        verdict = ("listed" if name in excepted else "FAIL") if problem else "pass"
        with lock, results.open("a") as file:
            ran.append(name)
            print(json.dumps({"name": name, "problem": problem, "shard": shard}), file=file)
            print(
                f"{verdict:6} {name} ({outcome.seconds:.0f} s)" + (problem and f"\n       {problem}"),
                flush=True,
            )

    for fault in run_all(due, open_cluster, arguments.shards, arguments.patience, record):
        print(fault, file=sys.stderr)
    if unrun := len(due) - len(ran):
        sys.exit(f"{unrun} of {len(due)} scenarios were not run; the logs are in {arguments.output}")
    problems = last_problems(results)
    for stage in STAGES:
        if names := [scenario.name for scenario in chosen if scenario.stage == stage]:
            print(f"{stage}: {sum(not problems[name] for name in names)} of {len(names)} pass")
    return int(any(problems[scenario.name] and scenario.name not in excepted for scenario in chosen))


sys.exit(main())
