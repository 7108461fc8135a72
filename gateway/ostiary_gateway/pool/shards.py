"""Decides which worker holds which policies. A shard is the policies about one resource."""

import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable

from ostiary.ir.match import AllOf, AnyOf, Kind, Match, NewOrOld, Resources
from ostiary.ir.summary import Phase, PolicySummary
from ostiary.model.kinds import guess_plural
from ostiary.model.result import PolicyRef
from ostiary_gateway.telemetry.counts import Counts

ALWAYS_HOT = frozenset({"pods"})
REPLICAS = 2
_HOT_PER_SECOND = 10.0
_COOLING_SECONDS = 600.0


def resources_of(policy: PolicySummary) -> frozenset[str] | None:
    """The shards that a policy is in, or None for all."""
    rules = [rule for rule in policy.rules if {Phase.VALIDATE, Phase.MUTATE}.intersection(rule.phases)]
    resources = _resources(AnyOf(tuple(rule.match for rule in rules)))
    return None if resources is None else frozenset(resources)


def place(
    policies: Iterable[tuple[PolicyRef, frozenset[str] | None]],
    workers: int,
    live: Collection[int],
    hot: Collection[str],
    everywhere: Collection[PolicyRef],
) -> dict[int, frozenset[PolicyRef]]:
    """Give each live worker its policies: hot shards go on all of them, and others on two."""
    alike: defaultdict[frozenset[str] | None, list[PolicyRef]] = defaultdict(list)
    for ref, resources in policies:
        alike[None if ref in everywhere else resources].append(ref)
    held: dict[int, set[PolicyRef]] = {worker: set() for worker in live}
    for resources, refs in alike.items():
        if resources is None or resources.intersection(hot):
            holders = set(live)
        else:
            holders = {worker for resource in resources for worker in _homes(resource, workers, live)}
        for worker in holders:
            held[worker].update(refs)
    return {worker: frozenset(refs) for worker, refs in held.items()}


def _homes(resource: str, workers: int, live: Collection[int]) -> list[int]:
    """The same ones each time, so that a reload compiles little."""
    first = zlib.crc32(resource.encode()) % workers
    ring = [(first + step) % workers for step in range(workers)]
    homes = [worker for worker in ring[:REPLICAS] if worker in live]
    return homes or [worker for worker in ring if worker in live][:1]


def _resources(match: Match) -> set[str] | None:
    """The plurals that a match is limited to, or None when it may be any."""
    match match:
        case Kind(kind=kind):
            return None if "*" in kind or "?" in kind else {guess_plural(kind)}
        case Resources(resources=resources):
            plurals = {resource.partition("/")[0] for resource in resources}
            return None if "*" in plurals else plurals
        case AllOf(parts):
            return min(
                (found for found in map(_resources, parts) if found is not None), key=len, default=None
            )
        case AnyOf(parts):
            each = [_resources(part) for part in parts]
            return None if None in each else {plural for found in each for plural in found or ()}
        case NewOrOld(part):
            return _resources(part)
    return None


class HotResources:
    """Finds the resources that get more than one worker's share of the reviews."""

    def __init__(self, workers: int, now: float) -> None:
        self._workers = workers
        self._seen: dict[str, float] = {}
        self._seen_at = now
        self._hot_at: dict[str, float] = {}

    def update(self, counts: Counts, now: float) -> frozenset[str]:
        totals: dict[str, float] = {}
        for key, count in counts.items():
            if key[0] == "reviews" and key[-1] != "sum":
                plural = guess_plural(key[2])
                totals[plural] = totals.get(plural, 0.0) + count
        recent = {plural: total - self._seen.get(plural, 0.0) for plural, total in totals.items()}
        enough = max(sum(recent.values()) / self._workers, _HOT_PER_SECOND * (now - self._seen_at))
        self._hot_at |= {plural: now for plural, count in recent.items() if count > enough}
        self._seen, self._seen_at = totals, now
        return ALWAYS_HOT.union(plural for plural, at in self._hot_at.items() if now - at < _COOLING_SECONDS)
