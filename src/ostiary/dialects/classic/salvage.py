"""Runs the valid rules of a ClusterPolicy or a Policy that does not compile, and stands in for the others."""

from collections.abc import Iterator

from msgspec.structs import replace

from ostiary.analysis.reads import names_queried
from ostiary.dialects.admission.metadata import is_scored
from ostiary.dialects.classic import autogen
from ostiary.dialects.classic.expressions import refuse_broken_variables
from ostiary.dialects.classic.matching import parse_kind, read_block
from ostiary.dialects.classic.policy import fails_closed, read_derived, under_webhook
from ostiary.dialects.classic.references import resolve_references
from ostiary.dialects.classic.rules import read_rule
from ostiary.dialects.classic.validate import read_action, read_overrides
from ostiary.dialects.salvage import (
    as_list,
    as_object,
    attempt,
    is_readable,
    objects_with,
    readable_keys,
    reporting,
    texts_at,
)
from ostiary.documents.fields import Field
from ostiary.ir.policy import Policy, Rule, Triggers
from ostiary.model.errors import InputError
from ostiary.model.pod_controllers import PodController
from ostiary.model.result import PolicyRef, Wording
from ostiary.model.values import Json, JsonObject, dig

_KIND_KEYS = ("kinds", "kind")
_GATES = ("context", "preconditions", "celPreconditions")
_OVERRIDES = "validationFailureActionOverrides"


def salvage_policy(ref: PolicyRef, root: Field, error: InputError, *, compiles: bool) -> Policy:
    """Without `compiles` no expression is compiled, and so every rule is broken."""
    spec = _settings(root["spec"])
    written = [
        Field(root.document, f"spec.rules[{index}]", as_object(rule))
        for index, rule in enumerate(as_list(spec["rules"].value))
    ]
    annotations = {
        key: str(value) for key, value in as_object(dig(root.value, "metadata", "annotations")).items()
    }
    controllers = attempt(lambda: autogen.controllers_for(root), None)
    if controllers is None:
        bare = {"rules": [_stand_in_body(spec, rule) for rule in written]}
        outline = root.holding({"metadata": {"annotations": annotations}, "spec": bare})
        controllers = autogen.controllers_for(outline)
    rules: list[Rule] = []
    for rule in written:
        rules += _rules_for(spec, rule, controllers, None if compiles else error)
    policy = Policy(
        ref,
        tuple(sorted(rules, key=lambda rule: rule.generated_from is not None)),
        Wording.RULES,
        attempt(lambda: fails_closed(spec), True),
        Triggers(spec["admission"].value is not False, spec["background"].value is not False),
        first_rule_only=spec["applyRules"].value == "One",
        scored=is_scored(annotations),
        annotations=annotations,
    )
    return attempt(lambda: under_webhook(policy, spec), policy) if compiles else policy


def _settings(spec: Field) -> Field:
    """Keep a setting that cannot be read from breaking every rule."""
    kept = dict(as_object(spec.value))
    for flag in ("emitWarning", "generateExisting", "mutateExistingOnPolicyUpdate", "useServerSideApply"):
        kept[flag] = kept.get(flag) is True
    kept["validationFailureAction"] = _action(spec, kept.get("validationFailureAction"))
    kept[_OVERRIDES] = _overrides(spec, kept.get(_OVERRIDES))
    return spec.holding(kept)


def _rules_for(
    spec: Field, rule: Field, controllers: list[PodController], error: InputError | None
) -> list[Rule]:
    """The rule and those derived from it, or their stand-ins."""
    gates = []
    if error is None:
        try:
            return _compiled(spec, resolve_references(rule), controllers)
        except InputError as fault:
            error, gates = fault, [{key: rule[key].value for key in keys} for keys in (_GATES, _GATES[1:])]
    if not _can_deny(rule.value):
        return []
    body = _stand_in_body(spec, rule)
    for gate in (*gates, {}):
        try:
            found = _compiled(spec, rule.holding(body | gate), controllers)
        except InputError:
            continue
        # A precondition that reads a context entry cannot do without it.
        if "context" not in gate and _reads_context(found[0], rule):
            continue
        return [reporting(error, replace(each, effect=replace(each.effect, checks=()))) for each in found]
    return []


def _compiled(spec: Field, rule: Field, controllers: list[PodController]) -> list[Rule]:
    own = read_rule(spec, rule)
    return [own, *(read_derived(spec, rule, body) for body in autogen.derived_rules(rule, controllers))]


def _reads_context(stand_in: Rule, rule: Field) -> bool:
    names = {str(dig(entry, "name")).partition(".")[0] for entry in as_list(rule["context"].value)}
    reads = names_queried(stand_in.conditions)
    return bool(names if reads is None else names & reads)


def _can_deny(rule: JsonObject) -> bool:
    """Rules that generate or change stored objects never stand in a request's way."""
    later = rule.get("generate") or dig(rule, "mutate", "targets")
    return not later or bool(rule.get("validate") or rule.get("verifyImages"))


def _stand_in_body(spec: Field, rule: Field) -> JsonObject:
    """A rule with the same name, action and match, and a check that is about the same operations."""
    body = rule.mapping()
    validate, images = as_object(body.get("validate")), as_list(body.get("verifyImages"))
    actions = [_action(spec, dig(each, "failureAction")) for each in images or [validate]]
    if body.get("mutate") and not validate:
        actions = ["Enforce"]
    enforced = any(
        str(each or spec["validationFailureAction"].value).lower() == "enforce" for each in actions
    )
    # These are about deletions too. What has no object to judge is not held up by the others.
    about_anything = any(form in validate for form in ("deny", "foreach", "cel"))
    check: JsonObject = {"deny": {}} if about_anything else {"pattern": {"kind": "*"}}
    name = str(body.get("name") or "")
    return {
        "name": name if name and "{{" not in name else rule.path.removeprefix("spec."),
        "match": _widened(rule, body.get("match")),
        "exclude": _narrowed(rule, body.get("exclude")),
        "validate": check
        | {
            "failureAction": ("Enforce" if enforced else "Audit") if any(actions) else None,
            "failureActionOverrides": _overrides(spec, validate.get("failureActionOverrides")),
        },
    }


def _action(spec: Field, written: Json) -> Json:
    """One that cannot be read may have been Enforce."""
    return (
        written if is_readable(lambda own: read_action(spec.holding({}), own), spec, written) else "Enforce"
    )


def _overrides(spec: Field, written: Json) -> list[Json]:
    none = spec.holding({})
    return [
        each for each in as_list(written) if is_readable(lambda one: read_overrides(none, one), spec, [each])
    ]


def _read_whole(block: Field) -> None:
    read_block(block)
    refuse_broken_variables(block)


def _read_kind(kind: Field) -> None:
    parse_kind(kind)
    refuse_broken_variables(kind)


def _widened(place: Field, block: Json) -> Json:
    """A `match` without what cannot be read. Kinds are never guessed: `*` would stop the whole cluster."""
    if is_readable(_read_whole, place, block):
        return block
    parts = as_object(block)
    every = [_widened_filter(place, each) for each in as_list(parts.get("all"))]
    rest = {key: value for key, value in parts.items() if key not in ("any", "all")}
    either = [_widened_filter(place, each) for each in (*as_list(parts.get("any")), rest if parts else block)]
    either = list(filter(_names_kinds, either))
    if not either and any(map(_names_kinds, every)):
        return {"all": [each for each in every if any(each.values())]}
    either += filter(_names_kinds, every)
    return {"any": either} if either else None


def _widened_filter(place: Field, part: Json) -> JsonObject:
    def read_resources(resources: Field) -> None:
        _read_whole(place.holding({"resources": resources.value}))

    users = readable_keys(
        _read_whole, place, {k: v for k, v in as_object(part).items() if k not in ("any", "all")}
    )
    resources = readable_keys(read_resources, place, dig(part, "resources"))
    if not resources.get("kinds") and (kinds := list(_kinds(place, part))):
        resources["kinds"] = kinds
    return users | {"resources": resources}


def _kinds(place: Field, part: Json) -> Iterator[str]:
    for holder in objects_with(_KIND_KEYS, part):
        yield from (kind for kind in texts_at(_KIND_KEYS, holder) if is_readable(_read_kind, place, kind))


def _names_kinds(part: JsonObject) -> bool:
    return bool(part["resources"].get("kinds"))


def _narrowed(place: Field, block: Json) -> Json:
    """An `exclude` without the alternatives that cannot be read whole."""
    if is_readable(_read_whole, place, block):
        return block
    either = [each for each in as_list(dig(block, "any")) if is_readable(_read_whole, place, {"any": [each]})]
    return {"any": either} if either else None
