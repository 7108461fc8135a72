"""How the gateway stands against its service level objective, and which policies cost most."""

from collections import defaultdict, deque

from msgspec import Struct

from ostiary.model.values import JsonObject
from ostiary_gateway.settings import Objective
from ostiary_gateway.telemetry.counts import UNEVALUATED, Counts, select
from ostiary_proto import series

WINDOWS = {"5m": 300, "30m": 1800, "1h": 3600, "6h": 21600}
_SAMPLE_SECONDS = 10
_SLOWEST = 20


class SloStanding(Struct, frozen=True):
    """A burn rate of 1 spends the error budget exactly. The budget counts from the gateway's start."""

    target: float
    good: int
    total: int
    burn_rates: dict[str, float]
    budget_remaining: float


class _SloSample(Struct, frozen=True):
    at: float
    total: int
    bad: dict[str, int]


class SloHistory:
    def __init__(self, objective: Objective, now: float) -> None:
        self._targets = {"latency": objective.latency_target, "availability": objective.availability_target}
        start = _SloSample(now, 0, dict.fromkeys(self._targets, 0))
        self._samples = deque([start], maxlen=max(WINDOWS.values()) // _SAMPLE_SECONDS + 2)

    def record(self, counts: Counts, now: float) -> None:
        if now - self._samples[-1].at >= _SAMPLE_SECONDS:
            self._samples.append(_sample(counts, now))

    def standings(self, counts: Counts, now: float) -> dict[str, SloStanding]:
        latest = _sample(counts, now)
        starts = {window: self._last_before(now - seconds) for window, seconds in WINDOWS.items()}
        standings = {}
        for name, target in self._targets.items():
            bad, total = latest.bad[name], latest.total
            rates = {
                window: _burn(bad - start.bad[name], total - start.total, target)
                for window, start in starts.items()
            }
            standings[name] = SloStanding(target, total - bad, total, rates, 1 - _burn(bad, total, target))
        return standings

    def _last_before(self, moment: float) -> _SloSample:
        return next((sample for sample in reversed(self._samples) if sample.at <= moment), self._samples[0])


def _burn(bad: int, total: int, target: float) -> float:
    return round(bad / total / (1 - target), 6) if total > 0 else 0.0


def _sample(counts: Counts, now: float) -> _SloSample:
    """A review with no verdict is bad for both objectives, however quickly it was refused."""
    total = unevaluated = 0
    for (*_, outcome, bucket), count in select(counts, "reviews").items():
        if bucket != "sum":
            total += int(count)
            unevaluated += int(count) if outcome in UNEVALUATED else 0
    slow = int(counts.get(("slow",), 0))
    return _SloSample(now, total, {"latency": slow + unevaluated, "availability": unevaluated})


def slowest_policies(counts: Counts) -> list[JsonObject]:
    """Rank policies by the time that reviews spent on them, evaluating and waiting for lookups."""
    evaluations: defaultdict[tuple[str, ...], int] = defaultdict(int)
    for labels, count in select(counts, series.RULE_RESULTS).items():
        evaluations[labels[:3]] += int(count)
    seconds, waits = select(counts, series.RULE_SECONDS), select(counts, series.POLICY_WAIT)
    rules: defaultdict[tuple[str, ...], list[JsonObject]] = defaultdict(list)
    for key in sorted({*seconds, *evaluations}, key=lambda key: -seconds.get(key, 0.0)):
        rules[key[:2]].append({"rule": key[2], **_cost(seconds.get(key, 0.0), evaluations[key])})
    policies = []
    for (kind, policy), costs in rules.items():
        waited = waits.get((kind, policy), 0.0)
        cost = _cost(
            sum(each["seconds"] for each in costs) + waited, sum(each["evaluations"] for each in costs)
        )
        policies.append({"kind": kind, "policy": policy, **cost, "lookup_seconds": waited, "rules": costs})
    return sorted(policies, key=lambda policy: -policy["seconds"])[:_SLOWEST]


def _cost(seconds: float, evaluations: int) -> JsonObject:
    return {"seconds": seconds, "evaluations": evaluations, "mean_seconds": seconds / max(evaluations, 1)}
