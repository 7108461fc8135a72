"""Gathers, for each workload, what the two sets of policies say of it. Nothing is kept of one that passes."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from ostiary.engine.admission import Decision
from ostiary.model.patch import diff
from ostiary.model.result import PolicyRef
from ostiary.model.values import dig, equal
from ostiary.model.workloads import Workload
from ostiary.tools.planning.judging import Objection, SetOutcome

_PATHS_AT_MOST = 20


class FieldChange(Struct, frozen=True, gc=False):
    """A field that comes out of the mutations differently. Its value is left out, since it may be secret."""

    kind: str
    op: str
    path: str


class WorkloadEvidence(Struct, frozen=True, gc=False):
    denied_before: tuple[Objection, ...] = ()
    denied_after: tuple[Objection, ...] = ()
    violations: tuple[Objection, ...] = ()  # This and the doubts are about the new set.
    doubts: tuple[Objection, ...] = ()
    changes: tuple[FieldChange, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.denied_before or self.denied_after or self.violations or self.doubts or self.changes)

    def joined(self, other: "WorkloadEvidence") -> "WorkloadEvidence":
        return WorkloadEvidence(
            _once_each((*self.denied_before, *other.denied_before)),
            _once_each((*self.denied_after, *other.denied_after)),
            _once_each((*self.violations, *other.violations)),
            _once_each((*self.doubts, *other.doubts)),
            self.changes or other.changes,
        )


def evidence_of(before: SetOutcome, after: SetOutcome) -> WorkloadEvidence:
    causes = (before.denials, after.denials, after.violations, after.doubts)
    denied_before, denied_after, violations, doubts = map(_once_each, causes)
    changes = next(filter(None, map(_changes, before.decisions, after.decisions)), ())
    return WorkloadEvidence(denied_before, denied_after, violations, doubts, changes)


class WorkloadTally:
    def __init__(self) -> None:
        self._of_sources: dict[Workload, WorkloadEvidence] = {}
        self._of_results: dict[Workload, WorkloadEvidence] = {}

    def add(self, workload: Workload, evidence: WorkloadEvidence, is_result: bool) -> None:
        known = self._of_results if is_result else self._of_sources
        known[workload] = known[workload].joined(evidence) if workload in known else evidence

    def drain(self) -> Iterator[tuple[Workload, WorkloadEvidence]]:
        """By namespace, kind and name."""
        for workload in sorted(self._of_sources.keys() | self._of_results.keys()):
            source = self._of_sources.pop(workload, WorkloadEvidence())
            result = self._of_results.pop(workload, WorkloadEvidence())
            # A running Pod still has what an old mutation gave it, and the next one will not.
            is_outdated = any(each.op != "add" for each in source.changes)
            yield workload, source if is_outdated else source.joined(result)


def _once_each(causes: Iterable[Objection]) -> tuple[Objection, ...]:
    """Each rule once, and a policy's rules only for the first kind of request that they object to."""
    first: dict[PolicyRef, tuple[str, str]] = {}
    kept: dict[tuple[PolicyRef, str], Objection] = {}
    for cause in causes:
        if first.setdefault(cause.policy, (cause.operation, cause.kind)) == (cause.operation, cause.kind):
            kept.setdefault((cause.policy, cause.rule), cause)
    return tuple(kept.values())


def _changes(before: Decision, after: Decision) -> tuple[FieldChange, ...]:
    if before.object is after.object or equal(before.object, after.object):
        return ()
    kind = str(dig(after.object, "kind"))
    steps = diff(before.object, after.object)[:_PATHS_AT_MOST]
    return tuple(FieldChange(kind, step["op"], step["path"]) for step in steps)
