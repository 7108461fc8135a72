"""GeneratingPolicy."""

from msgspec.structs import replace

from ostiary.dialects.admission.expressions import (
    expression_fields,
    read_audit_annotations,
    read_conditions,
    read_expression,
)
from ostiary.dialects.admission.matching import read_match_constraints
from ostiary.dialects.admission.metadata import read_spec
from ostiary.dialects.policies import syntax
from ostiary.dialects.policies.names import TRIGGER, read_names
from ostiary.dialects.policies.settings import COMMON_FIELDS, assemble, enabled
from ostiary.dialects.policies.template import Template, read_template
from ostiary.dialects.units import Unit
from ostiary.documents.fields import Field
from ostiary.ir.effects import Generate
from ostiary.ir.policy import Policy, Rule, Triggers
from ostiary.lang.cel.environment import GENERATOR, Environment
from ostiary.lang.cel.libraries.kyverno.generator import collect_creations
from ostiary.lang.program import Program
from ostiary.lang.scope import Scope
from ostiary.model.result import Creation, Wording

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
    entries = [_read_entry(item, environment, unit.ref.namespace) for item in spec["generate"].required()]
    templates = [entry for entry in entries if isinstance(entry, Template)]
    expressions = [field.text() for field in expression_fields(spec)]
    expressions += [source for template in templates for source in template.expressions]
    writes = [access for source in expressions for access in syntax.written_objects(source)]
    writes += [access for template in templates for access in template.writes]
    sources = [access for source in expressions for access in syntax.fetched_objects(source)]
    effect = Generate(
        _producer(entries),
        enabled(evaluation["synchronize"], False),
        enabled(evaluation["generateExisting"], False),
        enabled(evaluation["orphanDownstreamOnPolicyDelete"], False),
        spec["useServerSideApply"].flag(),
        tuple(dict.fromkeys(writes)),
        tuple(dict.fromkeys(sources)),
        pass_message="policy evaluated successfully",
    )
    rule = Rule(
        "",
        read_match_constraints(spec["matchConstraints"]),
        effect,
        (TRIGGER, *bindings),
        conditions,
        properties=properties,
        needs_admission=any(map(syntax.reads_admission, expressions)),
        skip_background_requests=evaluation["skipBackgroundRequests"].flag(True),
        origin=spec.origin,
    )
    policy = assemble(unit, spec, (rule,), Triggers(enabled(evaluation["admission"], True)), Wording.POLICY)
    return replace(policy, fail_closed=False)  # It never denies, so an outage must not either.


def _read_entry(item: Field, environment: Environment, tenant: str) -> Program | Template:
    item.only("expression", "template")
    if bool(item["expression"].text()) == bool(item["template"]):
        raise item.error("needs either an expression or a template; give exactly one")
    if item["template"]:
        return read_template(item["template"], environment, tenant)
    program = read_expression(item["expression"], environment, "bool")
    if tenant and (outside := syntax.generated_namespaces(program.source) - {tenant}):
        problem = (
            f'"{min(outside)}" is outside this policy\'s namespace; use "{tenant}", or a GeneratingPolicy'
        )
        raise item["expression"].error(problem)
    return program


def _producer(entries: list[Program | Template]) -> Program:
    def produce(scope: Scope) -> list[Creation]:
        creations: list[Creation] = []
        for entry in entries:
            creations += (
                entry.render(scope) if isinstance(entry, Template) else collect_creations([entry], scope)
            )
        return creations

    return Program(produce, "\n".join(entry.source for entry in entries))
