"""GeneratingPolicy."""

from collections.abc import Sequence

from msgspec.structs import replace

from ostiary.dialects.admission.expressions import (
    read_audit_annotations,
    read_conditions,
    read_expression,
)
from ostiary.dialects.admission.matching import read_match_constraints
from ostiary.dialects.admission.metadata import read_spec
from ostiary.dialects.policies import syntax
from ostiary.dialects.policies.names import TRIGGER, read_names
from ostiary.dialects.policies.settings import COMMON_FIELDS, assemble, enabled
from ostiary.dialects.policies.template import read_template, written_kind
from ostiary.dialects.units import Unit
from ostiary.documents.fields import Field
from ostiary.ir.effects import Generate
from ostiary.ir.expressions import Cel
from ostiary.ir.generation import ObjectTemplate
from ostiary.ir.policy import Policy, Rule, Triggers
from ostiary.lang.cel.environment import GENERATOR, Environment
from ostiary.model.result import Wording

_FIELDS = (*COMMON_FIELDS, "generate", "useServerSideApply")
_SETTINGS = (
    "admission",
    "generateExisting",
    "synchronize",
    "orphanDownstreamOnPolicyDelete",
    "skipBackgroundRequests",
)


def compile_generating(unit: Unit) -> Policy:
    spec = read_spec(unit.document, _FIELDS)
    evaluation = spec["evaluation"].only(*_SETTINGS)
    bindings, environment = read_names(spec, GENERATOR)
    conditions = read_conditions(spec["matchConditions"], environment)
    properties = read_audit_annotations(spec["auditAnnotations"], environment)
    tenant = unit.ref.namespace
    entries = tuple(
        each for item in spec["generate"].required() for each in _read_item(item, environment, tenant)
    )
    parts = bindings, conditions, entries, properties
    templates = [entry for entry in entries if isinstance(entry, ObjectTemplate)]
    writes = [*syntax.written_objects(parts), *filter(None, map(written_kind, templates))]
    effect = Generate(
        entries,
        enabled(evaluation["synchronize"], False),
        enabled(evaluation["generateExisting"], False),
        enabled(evaluation["orphanDownstreamOnPolicyDelete"], False),
        spec["useServerSideApply"].flag(),
        tuple(dict.fromkeys(writes)),
        tuple(dict.fromkeys(syntax.fetched_objects(parts))),
        pass_message="policy evaluated successfully",
    )
    rule = Rule(
        "",
        read_match_constraints(spec["matchConstraints"]),
        effect,
        (TRIGGER, *bindings),
        conditions,
        properties=properties,
        needs_admission=syntax.reads_admission(parts),
        skip_background_requests=evaluation["skipBackgroundRequests"].flag(True),
        origin=spec.origin,
    )
    policy = assemble(unit, spec, (rule,), Triggers(enabled(evaluation["admission"], True)), Wording.POLICY)
    return replace(policy, fail_closed=False)  # It never denies, so an outage must not either.


def _read_item(item: Field, environment: Environment, tenant: str) -> Sequence[Cel | ObjectTemplate]:
    item.only("expression", "template")
    if bool(item["expression"].text()) == bool(item["template"]):
        raise item.error("needs either an expression or a template; give exactly one")
    if item["template"]:
        return read_template(item["template"], environment, tenant)
    expression = read_expression(item["expression"], environment, "bool")
    if tenant and (outside := syntax.generated_namespaces(expression) - {tenant}):
        problem = (
            f'"{min(outside)}" is outside this policy\'s namespace; use "{tenant}", or a GeneratingPolicy'
        )
        raise item["expression"].error(problem)
    return [expression]
