"""Does each PolicyException lift something?"""

import time
from collections.abc import AsyncIterator

from ostiary.cluster.webhooks.leader_flags import read_leader_flags
from ostiary.dialects.compiler import compile_unit
from ostiary.dialects.exception_standing import standing_of
from ostiary.dialects.units import EXCEPTION_KIND, Unit, is_policy
from ostiary.documents.document import Document
from ostiary.ir.policy import Policy
from ostiary.kube.resources import VALIDATING_WEBHOOKS
from ostiary.model.errors import InputError
from ostiary.tools.doctor.finding import DoctorFinding, Level, Patient
from ostiary.tools.installed.serving import as_served


async def exceptions(patient: Patient) -> AsyncIterator[DoctorFinding]:
    """It goes by the documents, since Kyverno's CRDs give exceptions no status."""
    client, kinds = patient.client, await patient.policy_kinds()
    units = [
        Unit(Document(body))
        for kind in kinds
        if kind.kind == EXCEPTION_KIND
        for body in await client.list(kind)
    ]
    if not units:
        return
    groups = {unit.ref.group for unit in units}
    stored = [Document(body) for kind in kinds if kind.group in groups for body in await client.list(kind)]
    policies = (Unit(each) for each in stored if is_policy(each) and each.kind != EXCEPTION_KIND)
    rules = {unit.ref: _rule_names(unit) for unit in policies}
    where = patient.installation
    flags = read_leader_flags(await client.get(VALIDATING_WEBHOOKS, where.resource_webhooks) or {})
    namespaces = flags.source.exception_namespaces if flags else (where.namespace,)
    effective = 0
    for unit in units:
        standing = standing_of(unit, rules, namespaces, time.time())
        problem = _fault(unit) or standing.problem
        effective += not problem
        for text in [problem] if problem else standing.remarks:
            yield DoctorFinding(Level.WARN, f"{unit.ref}: {text}", "mend that, or delete it")
    yield DoctorFinding(
        Level.OK, f"{effective} of {len(units)} in force; they count in {', '.join(namespaces)}"
    )


def _fault(exception: Unit) -> str:
    try:
        compile_unit(exception)
    except InputError as error:
        return f"it does not compile, and lifts nothing: {error}"
    return ""


def _rule_names(unit: Unit) -> list[str]:
    policy = as_served(unit)
    return [rule.name for rule in policy.rules] if isinstance(policy, Policy) else []
