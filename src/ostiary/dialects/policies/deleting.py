"""DeletingPolicy."""

from msgspec.structs import replace

from ostiary.dialects.admission.expressions import read_conditions
from ostiary.dialects.admission.matching import read_match_constraints
from ostiary.dialects.admission.metadata import read_spec
from ostiary.dialects.policies.names import read_names
from ostiary.dialects.policies.settings import assemble
from ostiary.dialects.units import Unit
from ostiary.ir.effects import Delete
from ostiary.ir.match import NOTHING
from ostiary.ir.policy import Policy, Rule, Triggers
from ostiary.model.cron import schedule_problem
from ostiary.model.result import Wording

_FIELDS = ("matchConstraints", "conditions", "variables", "schedule", "deletionPropagationPolicy")


def compile_deleting(unit: Unit) -> Policy:
    spec = read_spec(unit.document, _FIELDS)
    schedule = spec["schedule"].required().text()
    if problem := schedule_problem(schedule):
        raise spec["schedule"].error(problem)
    bindings, environment = read_names(spec)
    constraints = spec["matchConstraints"]
    rule = Rule(
        "",
        read_match_constraints(constraints, stored=True) if constraints else NOTHING,
        Delete(spec["deletionPropagationPolicy"].choice(("Foreground", "Background", "Orphan"))),
        bindings,
        read_conditions(spec["conditions"], environment),
        origin=spec.origin,
    )
    policy = assemble(unit, spec, (rule,), Triggers(False, False, schedule), Wording.POLICY)
    idle = f"{constraints.path}: is absent, so nothing in a cluster is deleted; only JSON payloads are judged"
    return policy if constraints else replace(policy, warnings=(idle,))
