"""Converts whole documents. A policy is converted with all of its rules, or not at all."""

from collections.abc import Iterator, Sequence
from itertools import islice

from msgspec.structs import replace

from ostiary.analysis.schemas import Schemas
from ostiary.backends.cel.checks.conditions import print_conditions
from ostiary.backends.cel.expressions.context import request_printer, with_context
from ostiary.backends.cel.expressions.printer import Findings
from ostiary.backends.cel.expressions.values import ANY
from ostiary.backends.cel.text.code import Unprintable
from ostiary.dialects.classic import autogen
from ostiary.dialects.classic.conditions import read_v2_conditions
from ostiary.dialects.classic.references import resolve_references
from ostiary.dialects.classic.rules import effect_key
from ostiary.dialects.compiler import compile_unit
from ostiary.dialects.units import Unit
from ostiary.documents.document import Document
from ostiary.documents.fields import Field
from ostiary.model import wildcard
from ostiary.model.errors import InputError
from ostiary.model.pod_controllers import JOB_TEMPLATE, PodController
from ostiary.model.request import OPERATIONS
from ostiary.model.values import JsonObject
from ostiary.tools.migrating.verifying.mutation_order import order_dependent
from ostiary.tools.migrating.writing.conversions import MigratedRule, Migration
from ostiary.tools.migrating.writing.generating import convert_generate
from ostiary.tools.migrating.writing.mutating import convert_mutate
from ostiary.tools.migrating.writing.releases import OLDEST_KYVERNO, too_new
from ostiary.tools.migrating.writing.rules import (
    API_VERSION,
    PolicyDraft,
    RuleSource,
    filled,
    named_conditions,
    object_name,
    variables_of,
)
from ostiary.tools.migrating.writing.selection import Coverage
from ostiary.tools.migrating.writing.validating import convert_validate

ORIGIN_ANNOTATION = "ostiary.io/migrated-from"

_CONVERTERS = {"validate": convert_validate, "mutate": convert_mutate, "generate": convert_generate}
_LEFT_BEHIND = (
    autogen.ANNOTATION,
    "kubectl.kubernetes.io/last-applied-configuration",
    "policies.kyverno.io/minversion",
    "kyverno.io/kyverno-version",
)


def convert(
    units: Sequence[Unit], schemas: Schemas, *, keep_existing_violations: bool = True
) -> list[Migration]:
    """Convert classic policies, and then the exceptions to them."""
    done: list[Migration] = []
    taken: set[tuple[str, str, str]] = set()
    for unit in sorted(units, key=lambda unit: unit.is_exception):
        conversion = Migration(unit, [], [])
        try:
            compile_unit(unit)
            if unit.is_exception:
                conversion.rules.extend(_exception(unit, done, schemas))
            elif unit.document.kind.endswith("CleanupPolicy"):
                conversion.rules.append(_cleanup(unit, schemas))
            else:
                _convert_rules(conversion, schemas, keep_existing_violations)
            for document in conversion.documents:
                _check(document, taken)
            for first, second in () if conversion.refusals else islice(order_dependent(conversion), 1):
                note = f"{first.rule} must run before {second.rule}, which Kyverno does not promise"
                first.found.notes[note] = True
        except InputError as error:
            conversion.refusals.append(error)
        except Unprintable as error:
            conversion.refusals.append(InputError(str(error), unit.document.origin()))
        done.append(conversion)
    return done


def _check(document: JsonObject, taken: set[tuple[str, str, str]]) -> None:
    unit = Unit(Document(document))
    key = (unit.ref.kind, unit.ref.namespace, unit.ref.name)
    if key in taken:
        raise Unprintable(f"its new name, {unit.ref}, is another's too; rename the policy or its rule")
    taken.add(key)
    try:
        compile_unit(unit)
    except InputError as error:
        raise Unprintable(f"its CEL form does not compile: {error}") from None


def _convert_rules(conversion: Migration, schemas: Schemas, keep_existing_violations: bool) -> None:
    root = Field.root(conversion.unit.document)
    spec, controllers = root["spec"], autogen.controllers_for(root)
    rules = [resolve_references(rule) for rule in spec["rules"]]
    if spec["applyRules"].text() == "One" and len(rules) > 1:
        raise spec["applyRules"].error(
            "has no counterpart; give each rule the preconditions that set it apart"
        )
    mutating = [rule for rule in rules if rule["mutate"].value]
    for rule in rules:
        # Mutating policies run in the order of their names.
        order = (
            f"{mutating.index(rule) + 1:0{len(str(len(mutating)))}}"
            if rule in mutating and len(mutating) > 1
            else ""
        )
        name = [order, rule["name"].text()] if len(rules) > 1 else []
        try:
            for suffix, each in _with_autogen(rule, controllers):
                source = RuleSource(spec, each, Findings(schemas), keep_existing_violations)
                conversion.rules.append(_convert_rule(conversion.unit, source, [*name, suffix]))
        except Unprintable as error:
            conversion.refusals.append(rule.error(str(error)))


def _with_autogen(rule: Field, controllers: Sequence[PodController]) -> Iterator[tuple[str, Field]]:
    """The rule and those derived from it, each with the suffix of its policies.

    A CEL policy's own autogen cannot stand in for them. Kyverno's leaves JSONPatches and ReplicationControllers
    out, and fails on a template that has no metadata.
    """
    yield "", rule
    cron_jobs = [each for each in controllers if each.template == JOB_TEMPLATE]
    others = [each for each in controllers if each not in cron_jobs]
    for suffix, group in (("controllers", others), ("cronjobs", cron_jobs)):
        for derived in autogen.derived_rules(rule, group):
            yield suffix, Field(rule.document, rule.path, derived)


def _convert_rule(unit: Unit, source: RuleSource, name: Sequence[str]) -> MigratedRule:
    rule = source.rule
    if effect_key(rule) not in _CONVERTERS or rule["imageExtractors"].value:
        raise Unprintable(
            "verifyImages and imageExtractors are not converted; write an ImageValidatingPolicy"
        )
    drafts = list(_CONVERTERS[effect_key(rule)](source))
    documents = [_document(unit, draft, source.found, *name, rule=rule["name"].text()) for draft in drafts]
    return MigratedRule(rule["name"].text(), documents, source.found, source.selection)


def _document(unit: Unit, draft: PolicyDraft, found: Findings, *name: str, rule: str = "") -> JsonObject:
    for lacking in too_new(draft.kind, draft.spec):
        found.notes[f"Kyverno {OLDEST_KYVERNO} cannot load it, since its {draft.kind} has no {lacking}"] = (
            True
        )
    written = Field.root(unit.document)["metadata"]
    annotations = {
        key: value for key, value in written["annotations"].mapping().items() if key not in _LEFT_BEHIND
    }
    metadata = {
        "name": object_name(unit.ref.name, *name, draft.suffix),
        "namespace": unit.ref.namespace and written["namespace"].text(),
        "labels": written["labels"].value,
        "annotations": annotations
        | {ORIGIN_ANNOTATION: "/".join(filter(None, (unit.ref.kind, unit.ref.name, rule)))},
    }
    return {"apiVersion": API_VERSION, "kind": draft.kind, "metadata": filled(metadata), "spec": draft.spec}


def _cleanup(unit: Unit, schemas: Schemas) -> MigratedRule:
    spec, found = Field.root(unit.document)["spec"], Findings(schemas)
    selection = Coverage(spec, found, stored=True)
    bare = request_printer(found, selection.type_name, ["CREATE"])
    printer = with_context(bare.bind(target=bare.name("request.object")), spec["context"])
    matched, unexcluded = selection.conditions(printer, ["CREATE"], ())
    conditions = print_conditions(printer, read_v2_conditions(spec["conditions"]))
    tests = {"match": matched, "exclude": unexcluded} | {
        f"condition-{at}": test for at, test in enumerate(conditions, 1)
    }
    written = {
        "schedule": spec["schedule"].value,
        "deletionPropagationPolicy": spec["deletionPropagationPolicy"].value,
        "matchConstraints": selection.constraints(()),
        "variables": variables_of(printer),
        "conditions": named_conditions(tests),
    }
    draft = PolicyDraft("Namespaced" * bool(unit.ref.namespace) + "DeletingPolicy", filled(written))
    return MigratedRule("", [_document(unit, draft, found)], found, selection)


def _exception(unit: Unit, policies: Sequence[Migration], schemas: Schemas) -> Iterator[MigratedRule]:
    spec, found = Field.root(unit.document)["spec"], Findings(schemas)
    if spec["podSecurity"].value:
        raise spec["podSecurity"].error("has no counterpart in a CEL exception")
    printer = replace(request_printer(found, ANY, OPERATIONS), variables=None)
    conditions = print_conditions(printer, read_v2_conditions(spec["conditions"]))
    tests = {"match": Coverage(spec, found).test(spec["match"], printer, OPERATIONS, ())}
    tests |= {f"condition-{at}": test for at, test in enumerate(conditions, 1)}
    references = [
        {"kind": document["kind"], "name": document["metadata"]["name"]}
        for exempted in spec["exceptions"]
        for rule in _exempted_rules(exempted, policies)
        for document in rule.documents
    ]
    if references:
        draft = PolicyDraft(
            "PolicyException", filled({"policyRefs": references, "matchConditions": named_conditions(tests)})
        )
        yield MigratedRule("", [_document(unit, draft, found)], found)


def _exempted_rules(exempted: Field, policies: Sequence[Migration]) -> list[MigratedRule]:
    name, patterns = exempted["policyName"], exempted["ruleNames"].texts()
    policy = next(
        (each for each in policies if each.unit.ref.key == name.text() and not each.unit.is_exception), None
    )
    if policy is None or policy.refusals:
        raise name.error("is not among the converted policies; convert an exception together with its policy")
    if policy.unit.ref.namespace:
        raise name.error(
            "an exception to a namespaced policy is not converted, since it would go by name alone"
        )
    return [rule for rule in policy.rules if any(wildcard.matches(each, rule.rule) for each in patterns)]
