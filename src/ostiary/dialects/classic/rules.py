"""Reads one rule of a ClusterPolicy or a Policy."""

from msgspec.structs import replace

from ostiary.analysis.walk import find
from ostiary.dialects.classic.builtins import (
    built_ins_read_by,
    read_extractors,
    reads_the_user,
    reads_the_write,
)
from ostiary.dialects.classic.conditions import as_gate, read_conditions
from ostiary.dialects.classic.context import read_context
from ostiary.dialects.classic.expressions import read_text, refuse_broken_variables
from ostiary.dialects.classic.generate import read_generate
from ostiary.dialects.classic.matching import names_users, read_match
from ostiary.dialects.classic.mutate import read_mutate
from ostiary.dialects.classic.operations import asked_operations
from ostiary.dialects.classic.validate import form_of, read_validate
from ostiary.documents.fields import Field
from ostiary.ir.bindings import Binding
from ostiary.ir.built_ins import Extractors
from ostiary.ir.effects import Effect
from ostiary.ir.expressions import JmesPath
from ostiary.ir.match import Match
from ostiary.ir.policy import Rule

EFFECTS = ("validate", "mutate", "generate", "verifyImages")

_OTHER_KEYS = (
    "name",
    "match",
    "exclude",
    "context",
    "preconditions",
    "celPreconditions",
    "imageExtractors",
    "reportProperties",
    "skipBackgroundRequests",
)
_WRITES = ("CREATE", "UPDATE")


def effect_key(rule: Field) -> str:
    given = [key for key in EFFECTS if rule[key].value]
    if len(given) != 1:
        found = f", not {' and '.join(given)}; split the rule" if given else ""
        raise rule.error(f"needs exactly one of {', '.join(EFFECTS)}{found}")
    return given[0]


def _read_rule_match(rule: Field) -> Match:
    """With no operations named, a rule is about those that its kind of effect can act on."""
    validate = rule["validate"]
    if validate.value:
        needs_object = any(validate[form] for form in ("pattern", "anyPattern", "podSecurity", "manifests"))
        if validate["assert"].value:
            from ostiary.dialects.classic.assertions import needs_an_object

            needs_object = needs_an_object(rule)
        return read_match(rule, (*_WRITES, "CONNECT") if needs_object else ())
    if not _acts_later(rule):
        return read_match(rule, _WRITES)
    asked = asked_operations(read_context(rule["context"]), read_conditions(rule["preconditions"]))
    return read_match(rule, (*_WRITES, *(name for name in ("DELETE", "CONNECT") if name in asked)))


def _acts_later(rule: Field) -> bool:
    return bool(rule["generate"].value or rule["mutate"]["targets"].value)


def read_rule(spec: Field, rule: Field) -> Rule:
    rule.only(*EFFECTS, *_OTHER_KEYS)
    name, key = rule["name"].required().text(), effect_key(rule)
    match, extractors = _read_rule_match(rule), read_extractors(rule["imageExtractors"])
    if key == "validate" and form_of(rule[key]) == "cel":
        from ostiary.dialects.classic.cel_rules import read_cel_rule

        core = read_cel_rule(spec, rule, match)
    else:
        core = Rule(name, match, _read_effect(spec, rule, key, extractors))
        if rule["celPreconditions"].value:
            from ostiary.dialects.classic.cel_rules import read_cel_preconditions

            core = replace(core, conditions=read_cel_preconditions(rule))
    refuse_broken_variables(rule)
    context, preconditions = read_context(rule["context"]), read_conditions(rule["preconditions"])
    properties = _read_properties(rule["reportProperties"])
    queries = list(find((context, preconditions, core.effect, properties, extractors), JmesPath))
    return replace(
        core,
        bindings=built_ins_read_by(queries, extractors) + context + core.bindings,
        conditions=as_gate(preconditions) + core.conditions,
        properties=properties,
        needs_admission=_needs_admission(rule, queries),
        skip_background_requests=rule["skipBackgroundRequests"].flag(True) and _acts_later(rule),
        origin=rule.origin,
    )


def _read_effect(spec: Field, rule: Field, key: str, extractors: Extractors) -> Effect:
    match key:
        case "validate" if form_of(rule[key]) == "manifests":
            from ostiary.dialects.classic.verification.manifests import read_manifests

            return read_manifests(spec, rule[key])
        case "validate":
            return read_validate(spec, rule)
        case "mutate":
            return read_mutate(spec, rule[key])
        case "generate":
            return read_generate(spec, rule[key])
    from ostiary.dialects.classic.verification.rule import read_verify_images

    return read_verify_images(spec, rule[key], extractors)


def _read_properties(field: Field) -> tuple[Binding, ...]:
    return tuple(Binding(key, read_text(field[key]), field[key].origin) for key in field.mapping())


def _needs_admission(rule: Field, queries: list[JmesPath]) -> bool:
    return (
        names_users(rule["match"])
        or names_users(rule["exclude"])
        or any(reads_the_user(query.tree) for query in queries)
        or (_acts_later(rule) and any(reads_the_write(query.tree) for query in queries))
    )
