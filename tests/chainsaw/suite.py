"""Which scenarios there are, which are known not to pass, and running many over several control planes."""

import csv
import queue
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.chainsaw.operations import Failure
from tests.chainsaw.scenario import run_scenario
from tests.support.needs import shared

STAGES = ("admission", "background")
_PREFIX = "kyverno/test/conformance/chainsaw/"
_HERE = Path(__file__).parent


class Scenario(NamedTuple):
    name: str
    stage: str
    folder: Path


class Outcome(NamedTuple):
    scenario: Scenario
    problem: str  # empty when it passed
    seconds: float


def all_scenarios():
    corpus = shared("corpus")
    with open(corpus / "scenarios.tsv") as index:
        rows = list(csv.DictReader(index, delimiter="\t"))
    return [Scenario(row["path"].removeprefix(_PREFIX), row["stage"], corpus / row["path"]) for row in rows]


def scenarios_under(folder):
    """Scenarios that no index describes, each taken to need the controller."""
    folders = sorted(file.parent for file in folder.rglob("chainsaw-test.yaml"))
    return [Scenario(str(found.relative_to(folder)), "background", found) for found in folders]


def listed_exceptions():
    """The reason why each scenario that does not pass does not, by name."""
    return dict(
        line.split("\t") for stage in STAGES for line in _lines(_HERE / "exceptions" / f"{stage}.tsv")
    )


def sample(stage):
    """The names of the scenarios that CI runs."""
    return _lines(_HERE / "sample" / f"{stage}.txt")


def run_all(scenarios, open_cluster, shards, patience, record):
    """Each shard takes the next scenario when it is free. `open_cluster` is a context that gives a client.

    Returns what went wrong with each shard that did not start or stop; the others take its scenarios.
    """
    waiting = queue.SimpleQueue()
    for scenario in scenarios:
        waiting.put(scenario)

    def take():
        try:
            return waiting.get_nowait()
        except queue.Empty:
            return None

    def work(shard):
        try:
            with open_cluster(shard) as api:
                for scenario in iter(take, None):
                    record(_run_one(scenario, api, patience), shard)
        except (Exception, pytest.skip.Exception, pytest.fail.Exception) as error:
            return f"shard {shard} failed: {str(error) or repr(error)}"
        return ""

    with ThreadPoolExecutor(shards) as pool:
        try:
            return list(filter(None, pool.map(work, range(min(shards, len(scenarios))))))
        finally:
            while take():
                pass


def _run_one(scenario, api, patience):
    started, problem = time.monotonic(), ""
    try:
        run_scenario(scenario.folder, api, patience)
    except Failure as failure:
        problem = "; ".join([str(failure), *getattr(failure, "__notes__", ())])
    except Exception as error:
        problem = repr(error)
    return Outcome(scenario, problem, time.monotonic() - started)


def _lines(path):
    return [line for line in path.read_text().splitlines() if line and not line.startswith("#")]
