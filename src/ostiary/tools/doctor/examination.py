"""Runs every check."""

from collections.abc import AsyncIterator

from ostiary.kube.transport import ApiError
from ostiary.tools.doctor import (
    break_glass,
    exceptions,
    health,
    outage,
    rights,
    switch,
    trust,
    type_findings,
    webhooks,
)
from ostiary.tools.doctor.finding import DoctorFinding, Level, Patient

_CHECKS = (
    health.replicas,
    health.policies,
    type_findings.types,
    exceptions.exceptions,
    health.settings,
    switch.switch,
    break_glass.lifts,
    rights.rights,
    trust.certificates,
    webhooks.registration,
    webhooks.reachability,
    outage.outage,
)


async def examine(patient: Patient) -> AsyncIterator[tuple[str, DoctorFinding]]:
    """Yield each finding with its check's name. Raises ApiError when there is no cluster to examine."""
    await patient.client.discovery.refresh()
    for check in _CHECKS:
        try:
            async for finding in check(patient):
                yield check.__name__, finding
        except ApiError as error:
            remedy = "run this as a user who may" if error.status == 403 else ""
            yield check.__name__, DoctorFinding(Level.FAIL, f"could not be checked: {error}", remedy)
