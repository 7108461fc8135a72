"""What a worker has counted since the front last asked."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec

from ostiary.engine.evaluation import Evaluation
from ostiary.engine.snapshot import Snapshot
from ostiary.model.result import PolicyRef
from ostiary_proto import series
from ostiary_proto import worker_pb2 as wire


class Ledger:
    def __init__(self) -> None:
        self._counts: defaultdict[tuple[str, ...], float] = defaultdict(float)
        self._seconds: defaultdict[tuple[PolicyRef, str], float] = defaultdict(float)
        self._kinds = series.KindLabels()

    def add_tallies(self, snapshot: Snapshot) -> None:
        for policy, rule, tally in snapshot.drain_tallies():
            name = series.RULE_RESULTS, policy.kind, policy.key, rule
            for result, count in (
                ("pass", tally.passed),
                ("fail", tally.failed),
                ("warn", tally.warned),
                ("skip", tally.skipped),
                ("error", tally.errors),
            ):
                if count:
                    self._counts[(*name, result)] += count

    def add_timings(
        self, timings: Sequence[tuple[PolicyRef, str, float]], weight: int, cpu_seconds: float
    ) -> None:
        """`weight` is how many reviews this timed one stands for.

        Time beyond its CPU time was spent off the core, as under a CPU limit. That is taken off the longest
        timings, or one pause would make a quick rule the costliest.
        """
        paused = sum(timing[2] for timing in timings) - cpu_seconds
        if paused > 0:
            timings = sorted(timings, key=lambda timing: -timing[2])
        for policy, rule, seconds in timings:
            self._seconds[policy, rule] += (max(seconds - paused, 0.0) if paused > 0 else seconds) * weight
            paused -= seconds

    def add_seconds(self, policy: PolicyRef, rule: str, seconds: float) -> None:
        self._seconds[policy, rule] += seconds

    def add_wait(self, policies: Iterable[PolicyRef], seconds: float) -> None:
        for policy in policies:
            self._counts[series.POLICY_WAIT, policy.kind, policy.key] += seconds

    def add_by_kind(self, evaluation: Evaluation) -> None:
        route = evaluation.context.request.route
        about = (self._kinds.label(route.kind), route.operation)
        spent: defaultdict[tuple[PolicyRef, str], float] = defaultdict(float)
        for policy, rule, seconds in evaluation.timings:
            spent[policy, rule] += seconds
        for result in evaluation.results:
            policy, seconds = result.policy, spent.pop((result.policy, result.rule), 0.0)
            key = (series.RULE_BY_KIND, policy.kind, policy.key, result.rule, result.status.value, *about)
            self._counts[(*key, str(bisect_left(series.BUCKETS, seconds)))] += 1
            self._counts[(*key, "sum")] += seconds

    def drain(self) -> wire.Counts:
        for (policy, rule), seconds in self._seconds.items():
            self._counts[series.RULE_SECONDS, policy.kind, policy.key, rule] = seconds
        drained = wire.Counts(rows=msgspec.json.encode(list(self._counts.items())))
        self._counts.clear()
        self._seconds.clear()
        return drained
