"""Is enforcement lifted anywhere?"""

from collections.abc import AsyncIterator
from datetime import UTC, datetime

from ostiary.cluster.break_glass.lifts import read_lifts
from ostiary.kube.resources import VALIDATING_WEBHOOKS
from ostiary.model.errors import OstiaryError
from ostiary.tools.doctor.finding import DoctorFinding, Level, Patient


async def lifts(patient: Patient) -> AsyncIterator[DoctorFinding]:
    configuration = await patient.client.get(VALIDATING_WEBHOOKS, patient.installation.resource_webhooks)
    try:
        found = read_lifts(configuration)
    except OstiaryError as error:
        yield DoctorFinding(Level.FAIL, str(error), "a leader replaces it too, and ends every lift")
        return
    if not found:
        yield DoctorFinding(Level.OK, "enforcement is lifted nowhere")
    for lift in found:
        end = f"`ostiary break-glass {lift.target} --end`"
        if lift.until > datetime.now(UTC):
            yield DoctorFinding(Level.WARN, f"enforcement is lifted for {lift}", f"to end it sooner, {end}")
        else:
            text = f"this lift has outlasted its deadline: {lift}"
            yield DoctorFinding(Level.FAIL, text, f"start a replica, or {end}")
