"""Reviews in this process as a worker does under the chart's settings."""

from collections.abc import Callable, Iterable

from ostiary.engine.admission import VALIDATING, Admission
from ostiary.engine.snapshot import Snapshot
from ostiary.ir.policy import Policy, PolicyException
from ostiary.lang.scope import Context
from ostiary.model.lookups import FactTable
from ostiary.model.request import Request
from ostiary.model.result import Result
from ostiary.model.values import JsonObject
from ostiary_workers.counts import WorkerCounts


def reviewer(
    policies: Iterable[Policy], exceptions: Iterable[PolicyException] = ()
) -> Callable[[JsonObject], list[Result]]:
    """The function takes an AdmissionRequest, counts every rule's status, and words every fault."""
    snapshot, counts = Snapshot(policies, exceptions).for_admission().fast(), WorkerCounts()

    def review(request: JsonObject) -> list[Result]:
        admission = Admission(snapshot, Context(Request(request), FactTable()), VALIDATING)
        admission.advance()
        counts.add_statuses(admission)
        return admission.results

    return review
