"""Compiles Gatekeeper's kinds."""

from ostiary.dialects.compiler import Outline
from ostiary.dialects.gatekeeper import constraints, mutators, templates
from ostiary.dialects.units import CONSTRAINTS_GROUP, Unit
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
    if document.kind == "ConstraintTemplate":
        return templates.compile_template(unit)
    return mutators.compile_mutator(unit)


def outline(unit: Unit) -> Outline:
    document = unit.document
    if document.group == CONSTRAINTS_GROUP:
        return constraints.outline(unit)
    if document.kind in mutators.KINDS:
        return mutators.outline(unit)
    raise InputError("matches no requests itself", document.origin())
