"""Compiles Gatekeeper's kinds."""

from ostiary.dialects.gatekeeper import constraints, mutators, templates
from ostiary.dialects.gatekeeper.expansion_templates import compile_expansion_template
from ostiary.dialects.units import CONSTRAINTS_GROUP, EXPANSION_GROUP, TEMPLATE_KIND, Unit
from ostiary.ir.policy import Policy
from ostiary.model.errors import InputError


def compile_unit(unit: Unit) -> Policy:
    document = unit.document
    if document.group == CONSTRAINTS_GROUP:
        return constraints.compile_constraint(unit)
    if document.group == EXPANSION_GROUP:
        return compile_expansion_template(unit)
    if document.kind == TEMPLATE_KIND:
        return templates.compile_template(unit)
    return mutators.compile_mutator(unit)


def salvage(unit: Unit, error: InputError, compiles: bool) -> Policy | None:
    from ostiary.dialects.gatekeeper.salvage import salvage_policy

    return salvage_policy(unit, error)
