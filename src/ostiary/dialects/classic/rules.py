"""Compiles one rule of a ClusterPolicy or a Policy."""

from msgspec.structs import replace

from ostiary.dialects.classic.builtins import built_in_bindings, reading_the_user, reads_the_write
from ostiary.dialects.classic.conditions import read_gate
from ostiary.dialects.classic.context import read_context
from ostiary.dialects.classic.expressions import read_text
from ostiary.dialects.classic.generate import read_generate
from ostiary.dialects.classic.matching import names_users, read_match
from ostiary.dialects.classic.mutate import read_mutate
from ostiary.dialects.classic.operations import asked_operations
from ostiary.dialects.classic.validate import form_of, read_validate
from ostiary.documents.fields import Field
from ostiary.ir.effects import Effect
from ostiary.ir.match import Match
from ostiary.ir.policy import Rule
from ostiary.lang.program import CompiledBinding as Binding
from ostiary.lang.program import Program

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


def match_of(rule: Field) -> Match:
    """With no operations named, a rule is about those that its kind of effect can act on."""
    validate = rule["validate"]
    if validate.value:
        needs_object = any(validate[form] for form in ("pattern", "anyPattern", "podSecurity"))
        return read_match(rule, (*_WRITES, "CONNECT") if needs_object else ())
    triggered = rule["generate"].value or rule["mutate"]["targets"].value
    asked = asked_operations(rule) if triggered else ()
    return read_match(rule, (*_WRITES, *(name for name in ("DELETE", "CONNECT") if name in asked)))


def read_rule(spec: Field, rule: Field) -> Rule:
    rule.only(*EFFECTS, *_OTHER_KEYS)
    name, key = rule["name"].required().text(), effect_key(rule)
    if key == "validate" and form_of(rule[key]) == "cel":
        from ostiary.dialects.classic.cel_rules import read_cel_rule

        core = read_cel_rule(spec, rule, match_of(rule))
    else:
        core = Rule(name, match_of(rule), _read_effect(spec, rule, key))
        if rule["celPreconditions"].value:
            from ostiary.dialects.classic.cel_rules import read_cel_preconditions

            core = replace(core, conditions=read_cel_preconditions(rule))
    properties = rule["reportProperties"]
    in_background = bool(key == "generate" or rule["mutate"]["targets"].value)
    return replace(
        core,
        bindings=built_in_bindings(rule) + read_context(rule["context"]) + core.bindings,
        conditions=read_gate(rule["preconditions"]) + core.conditions,
        properties=tuple(Binding(key, Program(read_text(properties[key]))) for key in properties.mapping()),
        needs_admission=names_users(rule["match"])
        or names_users(rule["exclude"])
        or reading_the_user(rule) is not None
        or (in_background and reads_the_write(rule)),
        skip_background_requests=rule["skipBackgroundRequests"].flag(True) and in_background,
        origin=rule.origin,
    )


def _read_effect(spec: Field, rule: Field, key: str) -> Effect:
    match key:
        case "validate":
            return read_validate(spec, rule)
        case "mutate":
            return read_mutate(spec, rule[key])
        case "generate":
            return read_generate(spec, rule[key])
    from ostiary.dialects.classic.verification.rule import read_verify_images

    return read_verify_images(spec, rule)
