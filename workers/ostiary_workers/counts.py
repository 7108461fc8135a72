"""What a worker has counted since the front last asked."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec

from ostiary.engine.active_rule import RoutedRule
from ostiary.engine.admission import Admission
from ostiary.engine.fast_path import Notes
from ostiary.engine.route_rules import RouteRules
from ostiary.engine.stopwatch import Timing
from ostiary.ir.call_roles import CallRole
from ostiary.model.result import PolicyRef, Result, Status
from ostiary_proto import series
from ostiary_proto import worker_pb2 as wire

_MAX_ROUTES = 256
_WHOLE = CallRole()


class WorkerCounts:
    def __init__(self) -> None:
        self._counts: defaultdict[tuple[str, ...], float] = defaultdict(float)
        self._seconds: defaultdict[tuple[PolicyRef, str], float] = defaultdict(float)
        self._statuses: defaultdict[tuple[PolicyRef, str, Status], int] = defaultdict(int)
        # Most rules pass, so a review is counted once for its route, and only the others one by one.
        self._reviews: defaultdict[RouteRules, int] = defaultdict(int)
        self._not_passed: defaultdict[tuple[RoutedRule, Status | None], int] = defaultdict(int)
        self._kinds = series.KindLabels()

    def add_statuses(self, admission: Admission, role: CallRole = _WHOLE) -> None:
        """Count what `admission.statuses()` gives."""
        if role.share is not None:
            for policy, rule, status in admission.statuses():
                self._statuses[policy, rule, status] += role.reports(policy, rule)
            return
        for evaluation in admission.evaluations:
            self._reviews[evaluation.rules] += 1
            notes = evaluation.notes
            if notes.settled or notes.unsettled or evaluation.results:
                self._add_others(notes, evaluation.results)
        if len(self._reviews) > _MAX_ROUTES:
            self.release_rules()

    def _add_others(self, notes: Notes, results: Iterable[Result]) -> None:
        for note in notes.settled:
            self._not_passed[note] += 1
        for routed in notes.unsettled:
            self._not_passed[routed, None] += 1
        for result in results:
            self._statuses[result.policy, result.rule, result.status] += 1

    def release_rules(self) -> None:
        """Keep the counts by name alone, so that they hold no replaced policy in memory."""
        statuses, passed = self._statuses, Status.PASS
        for rules, count in self._reviews.items():
            for routed in rules.fast:
                statuses[routed.policy, routed.active.rule.name, passed] += count
        for (routed, status), count in self._not_passed.items():
            statuses[routed.policy, routed.active.rule.name, passed] -= count
            if status:
                statuses[routed.policy, routed.active.rule.name, status] += count
        self._reviews.clear()
        self._not_passed.clear()

    def add_timings(self, timings: Sequence[Timing], weight: int, cpu_seconds: float) -> None:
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

    def add_by_kind(self, admission: Admission, timings: Sequence[Timing], role: CallRole) -> None:
        route = admission.request.route
        about = (self._kinds.label(route.kind), route.operation)
        spent = {(policy, rule): seconds for policy, rule, seconds in timings}
        for policy, rule, status in admission.statuses():
            if not role.reports(policy, rule):
                continue
            seconds = spent.pop((policy, rule), 0.0)
            key = (series.RULE_BY_KIND, policy.kind, policy.key, rule, status.value, *about)
            self._counts[(*key, str(bisect_left(series.BUCKETS, seconds)))] += 1
            self._counts[(*key, "sum")] += seconds

    def drain(self) -> wire.Counts:
        self.release_rules()
        counts = self._counts
        for (policy, rule, status), count in self._statuses.items():
            if count:
                counts[series.RULE_RESULTS, policy.kind, policy.key, rule, status.value] += count
        for (policy, rule), seconds in self._seconds.items():
            counts[series.RULE_SECONDS, policy.kind, policy.key, rule] = seconds
        drained = wire.Counts(rows=msgspec.json.encode(list(counts.items())))
        for table in (counts, self._statuses, self._seconds):
            table.clear()
        return drained
