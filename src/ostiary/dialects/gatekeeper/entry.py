"""Compiles Gatekeeper's kinds."""

from ostiary.dialects.gatekeeper import constraints, mutators, templates
from ostiary.dialects.units import CONSTRAINTS_GROUP, TEMPLATE_KIND, Unit
from ostiary.ir.policy import Policy
from ostiary.model.errors import InputError

_REFUSED = {
    "ExpansionTemplate": "ExpansionTemplate is not supported; match the workload's kind in a constraint",
    "Provider": "external data is not supported; use a Kyverno policy with an HTTP call",
}


def compile_unit(unit: Unit) -> Policy:
    document = unit.document
    if document.group == CONSTRAINTS_GROUP:
        return constraints.compile_constraint(unit)
    if document.kind in _REFUSED:
        raise InputError(_REFUSED[document.kind], document.origin("kind"))
    if document.kind == TEMPLATE_KIND:
        return templates.compile_template(unit)
    return mutators.compile_mutator(unit)


def salvage(unit: Unit, error: InputError, compiles: bool) -> Policy | None:
    from ostiary.dialects.gatekeeper.salvage import salvage_policy

    return salvage_policy(unit, error)
