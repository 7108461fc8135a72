"""Gives the same reviews to several servers. They take turns in short rounds, since a host's speed drifts."""

import json
import time
from collections.abc import Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from benchmarks.driving import wrk
from benchmarks.harness import Figure, interleave
from benchmarks.peers import Peer
from ostiary_loadtest import usage
from ostiary_loadtest.generator_process import LoadGenerator
from ostiary_loadtest.job import Case, Job
from ostiary_loadtest.local_gateway import LocalGateway, metrics_page
from ostiary_loadtest.measurement import measure
from ostiary_loadtest.report import Run
from ostiary_loadtest.schedule import Load

_ROUND_SECONDS = 4  # Each begins with 64 TLS handshakes, which a shorter one would measure too.
_ROUNDS = 9
_SETTLE_SECONDS = 0.25  # for a server to finish what wrk left open


def offer(generator: LoadGenerator, peer: Peer, cases: Sequence[Case], load: Load) -> Run:
    """Send at a fixed rate, and check each verdict."""
    return measure(generator, Job(peer.endpoint, load, [replace(each, path=peer.path) for each in cases])).run


def each_once(cases: Sequence[Case], per_second: float) -> Load:
    return Load(per_second=per_second, seconds=len(cases) / per_second, warmup_seconds=0)


def saturate(peers: Mapping[str, Peer], cases: Sequence[Case]) -> tuple[dict[str, Figure], dict[str, Figure]]:
    """Each one's reviews a second under wrk, and its microseconds of CPU for a review."""
    costs: dict[str, list[float]] = {name: [] for name in peers}

    def one_round(name: str) -> float:
        peer = peers[name]
        before = usage.measure(peer.pid).cpu_seconds
        rate = wrk(peer.endpoint.port, cases, _ROUND_SECONDS, path=peer.path)
        spent = usage.measure(peer.pid).cpu_seconds - before
        costs[name].append(1e6 * spent / (rate * _ROUND_SECONDS))
        time.sleep(_SETTLE_SECONDS)
        return rate

    rates = interleave({name: partial(one_round, name) for name in peers}, _ROUNDS)
    return rates, {name: Figure(rounds) for name, rounds in costs.items()}


def memory_under_load(peer: Peer, cases: Sequence[Case]) -> float:
    """The proportional set size of all its processes, in MiB, as a last round ends."""
    wrk(peer.endpoint.port, cases, _ROUND_SECONDS, path=peer.path)
    return usage.measure(peer.pid).memory_mib


def evaluated_all(gateway: LocalGateway) -> bool:
    """wrk reads no verdicts, and a shed review would be a quick one."""
    answered = json.loads(metrics_page(gateway.metrics_url, "/slo"))["objectives"]["availability"]
    return answered["good"] == answered["total"] > 0
