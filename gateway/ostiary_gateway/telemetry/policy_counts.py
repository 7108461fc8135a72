"""The counts that belong to policies: the workers' results and timings, and how often each has changed."""

from collections import Counter
from collections.abc import Iterable, Sequence

from ostiary.ir.summary import PolicySummary
from ostiary.model.result import PolicyRef
from ostiary_gateway.policies import CheckedUnit
from ostiary_gateway.telemetry.counts import new_counts

_MAX_CHANGES = 4096


class PolicyCounts:
    def __init__(self, *, keeps_changes: bool) -> None:
        self.counts = new_counts()
        self.loaded: dict[PolicyRef, CheckedUnit] = {}
        self._rules: dict[tuple[str, ...], set[str]] = {}  # by a policy's kind and key
        self._keeps_changes = keeps_changes
        self._changes: Counter[tuple[PolicyRef, str]] = Counter()
        self._changed: dict[PolicyRef, PolicySummary] = {}

    def follow(self, checked: Sequence[CheckedUnit]) -> None:
        """Take note of a new set, and forget the series of rules that are gone."""
        policies = {each.ref: each for each in checked if each.summary}
        if self._keeps_changes:
            self._count_changes(policies)
        gone = [ref for ref, each in self.loaded.items() if policies.get(ref) is not each]
        for ref in gone:
            self._rules.pop((ref.kind, ref.key), None)
        for ref, each in policies.items():
            if self.loaded.get(ref) is not each and each.summary:
                self._rules[ref.kind, ref.key] = {rule.name for rule in each.summary.rules}
        self.loaded = policies
        changed = {(ref.kind, ref.key) for ref in gone}
        for key in (
            [key for key in self.counts if key[1:3] in changed and not self._is_current(key)] if gone else ()
        ):
            del self.counts[key]

    def add(self, rows: Iterable[tuple[tuple[str, ...], float]]) -> None:
        """Add a worker's counts, whose keys `ostiary_proto.series` describes."""
        for key, value in rows:
            if key in self.counts or self._is_current(key):
                self.counts[key] += value

    def changes(self) -> list[tuple[PolicySummary, str, int]]:
        """How often each policy was created, updated and deleted."""
        return [(self._changed[ref], change, count) for (ref, change), count in self._changes.items()]

    def _count_changes(self, policies: dict[PolicyRef, CheckedUnit]) -> None:
        if len(self._changes) > _MAX_CHANGES:
            self._changes.clear()
            self._changed.clear()
        for ref, latest in (self.loaded | policies).items():
            before, after = self.loaded.get(ref), policies.get(ref)
            if latest.summary and not (before and after and before.digest == after.digest):
                self._changes[ref, "updated" if before and after else "created" if after else "deleted"] += 1
                self._changed[ref] = latest.summary

    def _is_current(self, key: tuple[str, ...]) -> bool:
        rules = self._rules.get(key[1:3])
        return rules is not None and rules.issuperset(key[3:4])
