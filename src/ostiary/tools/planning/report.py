"""What a plan finds. As JSON, this is its format."""

from enum import StrEnum

from msgspec import Struct

from ostiary.tools.planning.tally import FieldChange


class PlanReason(Struct, frozen=True, gc=False):
    policy: str  # `Kind/name` or `Kind/namespace/name`
    rule: str
    operation: str
    kind: str  # of the object that was judged: the workload, or one that it creates
    message: str


class AffectedWorkload(Struct, frozen=True, gc=False):
    namespace: str
    group: str
    kind: str
    name: str
    reasons: tuple[PlanReason, ...] = ()
    changes: tuple[FieldChange, ...] = ()


class Enforceability(StrEnum):
    SAFE = "safe"
    BLOCKED = "blocked"
    UNSURE = "unsure"


class AuditAdvice(Struct, frozen=True):
    """About a policy of the new set that lets violations through."""

    policy: str
    verdict: Enforceability
    doubt: str
    violators: list[AffectedWorkload]


class SetCost(Struct, frozen=True):
    policies: int
    microseconds_per_review: float  # of CPU on this machine, without the lookups
    lookups_per_review: float


class PolicyPlan(Struct, kw_only=True):
    version: int = 1
    objects: int
    denied: list[AffectedWorkload] = []
    unsure: list[AffectedWorkload] = []
    allowed: list[AffectedWorkload] = []
    changed: list[AffectedWorkload] = []
    still_denied: list[AffectedWorkload] = []
    audits: list[AuditAdvice] = []
    cost_before: SetCost
    cost_after: SetCost
    unread: list[str] = []  # why some objects were not judged
    notes: list[str] = []
