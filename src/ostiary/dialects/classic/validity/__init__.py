"""Kyverno's rules for a valid policy, beyond those without which it would not compile.

A cluster refuses a policy that breaks one. Files are run as they are.
"""

from ostiary.dialects.classic.blanks import root_without_blanks
from ostiary.dialects.classic.exception import wildcard_warnings
from ostiary.dialects.classic.mutate import runs_on_policy_change
from ostiary.dialects.classic.validity import effects, generation, selection, variables
from ostiary.dialects.classic.validity.scopes import Describe, Scopes
from ostiary.dialects.units import Unit
from ostiary.documents.fields import Field

_MAX_NAME_LENGTH = 63


def check(unit: Unit, describe: Describe | None = None, old: Unit | None = None) -> list[str]:
    """Return warnings about a unit that compiles, or raise InputError.

    `describe` knows the cluster's kinds, and `old` is the version that an update replaces.
    """
    spec, scopes = root_without_blanks(unit.document)["spec"], Scopes(describe)
    if unit.is_exception:
        selection.check_exception(spec)
        effects.check_exclusions_in(spec["podSecurity"])
        return wildcard_warnings(spec)
    if unit.document.kind.endswith("CleanupPolicy"):
        selection.check_blocks(spec, scopes)
        return variables.check_names(spec, {"target"})
    _check_triggers(spec)
    warnings = effects.check_actions(
        spec["validationFailureAction"], spec["validationFailureActionOverrides"]
    )
    scanned = spec["background"].flag(True) and not any(
        rule["mutate"]["targets"].value for rule in spec["rules"]
    )
    for rule in spec["rules"]:
        if len(rule["name"].text()) > _MAX_NAME_LENGTH:
            raise rule["name"].error(f"is longer than {_MAX_NAME_LENGTH} characters; shorten it")
        selection.check_blocks(rule, scopes)
        selection.check_kinds(rule, background=spec["background"].flag(True))
        if scanned or (rule["mutate"]["targets"].value and runs_on_policy_change(spec, rule["mutate"])):
            selection.refuse_users(rule, "background" if scanned else "mutateExistingOnPolicyUpdate")
        warnings += variables.check_rule(rule) + effects.check_rule(rule)
        generation.check_scopes(rule["generate"], scopes)
    return warnings + (
        generation.check_update(root_without_blanks(old.document)["spec"], spec) if old else []
    )


def _check_triggers(spec: Field) -> None:
    if spec["admission"].flag(True):
        return
    if not spec["background"].flag(True):
        raise spec["admission"].error("disabling both admission and background processing is not allowed")
    if not all(rule["validate"].value for rule in spec["rules"]):
        raise spec["admission"].error(
            "disabling admission processing is only allowed with validation policies"
        )
