"""The verdicts that the old engine has recorded: Kyverno's policy reports, and Gatekeeper's audit."""

from datetime import datetime

from ostiary.cluster.installation import FORMAT
from ostiary.dialects.reports import source_of
from ostiary.dialects.status import current_conditions, lists_violations
from ostiary.kube.stored import Address, address_of, changed_at
from ostiary.model.result import PolicyRef
from ostiary.model.values import JsonObject, dig, objects_in
from ostiary.tools.adopting.deployments import annotations_of
from ostiary.tools.adopting.looking.policies import PolicyInventory
from ostiary.tools.adopting.old_engine import KYVERNO, OldEngine
from ostiary.tools.installed.connection import LiveCluster

VIOLATIONS = ("fail", "warn", "error")
_REPORT_GROUPS = ("wgpolicyk8s.io", "openreports.io")


class ReportedVerdicts:
    """By policy, not by rule, since that is what the engines' reports have in common."""

    def __init__(self, cluster: LiveCluster, engine: OldEngine, inventory: PolicyInventory) -> None:
        self._violations: set[tuple[PolicyRef, Address]] = set()
        self._judged_at: dict[tuple[PolicyRef, Address], float] = {}
        self._reported_at: dict[Address, float] = {}  # for each object with a report of its own
        self._in_reports: set[PolicyRef] = set()
        self._listed_whole_at: dict[
            PolicyRef, float
        ] = {}  # for each constraint that lists all its violations
        if engine.name == KYVERNO:
            refs = {(source_of(each.ref), each.ref.key): each.ref for each in inventory.policies}
            for served in cluster.served:
                if served.preferred and served.resource.group in _REPORT_GROUPS:
                    for report in cluster.objects(served.resource):
                        if FORMAT not in annotations_of(report):  # which marks Ostiary's own
                            self._read_report(report, refs)
        else:
            for unit in (each.unit for each in inventory.stored if lists_violations(each.unit.ref)):
                if not current_conditions(unit.document):  # Once Ostiary runs it, the audit is ours.
                    self._read_audit(unit.ref, unit.document.body.get("status") or {})

    def kinds(self) -> set[tuple[str, str]]:
        return {(address.group, address.kind) for _, address in self._violations}

    def violates(self, policy: PolicyRef, body: JsonObject) -> bool | None:
        """None where the old engine says nothing of this object as it is now."""
        address, changed = address_of(body), changed_at(body)
        if (at := self._judged_at.get((policy, address))) is not None:
            return (policy, address) in self._violations if at >= changed else None
        # Silence means compliance only if it is known to be later, and times are whole seconds.
        silent_at = self._reported_at.get(address, 0) if policy in self._in_reports else 0
        return False if max(silent_at, self._listed_whole_at.get(policy, 0)) > changed else None

    def _read_report(self, report: JsonObject, refs: dict[tuple[str, str], PolicyRef]) -> None:
        for result in objects_in(report.get("results")):
            if ref := refs.get((result.get("source") or "kyverno", result.get("policy", ""))):
                self._in_reports.add(ref)
                at = dig(result, "timestamp", "seconds") or changed_at(report)
                for subject in objects_in(result.get("resources") or [report.get("scope")]):
                    address = _address(subject.get("apiVersion", "").rpartition("/")[0], subject)
                    self._reported_at[address] = max(at, self._reported_at.get(address, 0))
                    self._judged_at[ref, address] = max(at, self._judged_at.get((ref, address), 0))
                    if result.get("result") in VIOLATIONS:
                        self._violations.add((ref, address))

    def _read_audit(self, ref: PolicyRef, status: JsonObject) -> None:
        if not status.get("auditTimestamp"):
            return
        at, listed = (
            datetime.fromisoformat(status["auditTimestamp"]).timestamp(),
            objects_in(status.get("violations")),
        )
        for violation in listed:
            key = ref, _address(violation.get("group", ""), violation)
            self._violations.add(key)
            self._judged_at[key] = at
        if len(listed) >= status.get("totalViolations", 0):
            self._listed_whole_at[ref] = at


def _address(group: str, subject: JsonObject) -> Address:
    return Address(group, subject.get("kind", ""), subject.get("namespace", ""), subject.get("name", ""))
