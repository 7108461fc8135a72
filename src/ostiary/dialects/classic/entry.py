"""What the compiler asks of this dialect."""

from ostiary.dialects.classic import autogen
from ostiary.dialects.classic.blanks import root_without_blanks
from ostiary.dialects.classic.cleanup import read_cleanup_policy
from ostiary.dialects.classic.exception import read_exception
from ostiary.dialects.classic.policy import fails_closed, read_policy
from ostiary.dialects.classic.rules import match_of
from ostiary.dialects.classic.validate import read_action
from ostiary.dialects.compiler import Outline
from ostiary.dialects.units import Unit
from ostiary.ir.match import NOTHING, AnyOf
from ostiary.ir.policy import Policy, PolicyException
from ostiary.model.fields import Field
from ostiary.model.result import Action, Wording


def compile_unit(unit: Unit) -> Policy | PolicyException:
    root = root_without_blanks(unit.document).only("apiVersion", "kind", "metadata", "spec", "status")
    root["metadata"]["name"].required()
    is_policy = unit.document.kind in ("ClusterPolicy", "Policy")
    versions = ("v1", "v2beta1") if is_policy else ("v2", "v2beta1", "v2alpha1")
    root["apiVersion"].choice([f"kyverno.io/{version}" for version in versions])
    read = read_policy if is_policy else read_exception if unit.is_exception else read_cleanup_policy
    return read(unit.ref, root)


def outline(unit: Unit) -> Outline:
    """A broken rule that would have judged or changed a request takes the strictest action of any."""
    root = root_without_blanks(unit.document)
    spec = root["spec"]
    gating = [
        rule for rule in spec["rules"] if not (rule["generate"].value or rule["mutate"]["targets"].value)
    ]
    if not gating:
        return Outline(NOTHING, Action.AUDIT, False, Wording.RULES)
    actions = Action.NONE
    for rule in gating:
        for field in _action_fields(spec, rule):
            actions |= Action.DENY if rule["mutate"].value else read_action(spec, field)
    controllers = autogen.controllers_for(root)
    matches = [match_of(rule) for rule in gating]
    for rule in gating:
        # Only the match is derived, since the rest may be what does not compile.
        bare = Field(rule.document, rule.path, {key: rule[key].value for key in ("name", "match", "exclude")})
        derived = autogen.derived_rules(bare, controllers)
        matches += [match_of(Field(rule.document, rule.path, rule.value | body)) for body in derived]
    return Outline(AnyOf(tuple(matches)), actions, fails_closed(spec), Wording.RULES)


def _action_fields(spec: Field, rule: Field) -> list[Field]:
    overrides = (*rule["validate"]["failureActionOverrides"], *spec["validationFailureActionOverrides"])
    parts = list(rule["verifyImages"]) or [rule["validate"]]
    return [each["failureAction"] for each in parts] + [each["action"] for each in overrides]
