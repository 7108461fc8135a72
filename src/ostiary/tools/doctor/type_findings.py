"""Did the leader find a field or a type in a stored policy that the cluster's schemas do not have?"""

from collections.abc import AsyncIterator

from ostiary.dialects.status import current_conditions
from ostiary.dialects.type_status import stored_findings
from ostiary.tools.doctor.finding import DoctorFinding, Level, Patient
from ostiary.tools.doctor.health import stored_policies


async def types(patient: Patient) -> AsyncIterator[DoctorFinding]:
    clean = True
    for document in await stored_policies(patient, await patient.policy_kinds()):
        if findings := stored_findings(document, current_conditions(document)):
            clean = False
            level = Level.FAIL if any(each.certain for each in findings) else Level.WARN
            text = "\n".join([f"{document.origin()}:", *map(str, findings)])
            yield DoctorFinding(
                level, text, "mend it; `ostiary lint --cluster` checks the file before you apply it"
            )
    if clean:
        yield DoctorFinding(Level.OK, "no policy's status has a finding about its fields or types")
