"""Recognises an update that only relaxes a policy, which is accepted even though the policy stays invalid."""

from ostiary.dialects.units import Unit
from ostiary.model.values import Json, dig

# What these do shows in a policy's summary, where the two versions are compared.
_STEERING = frozenset(
    (
        *("match", "exclude", "matchConstraints", "applyTo", "autogen"),
        *("failureAction", "failureActionOverrides", "validationActions", "emitWarning"),
        *("validationFailureAction", "validationFailureActionOverrides"),
        *("enforcementAction", "scopedEnforcementActions", "failurePolicy", "admission", "background"),
    )
)
# The fields that have those inside. Under any other, a key of the same name is the user's own data.
_HOLDERS = ("rules", "validate", "verifyImages", "webhookConfiguration", "evaluation")
_REMOVABLE = ("rules", "validations", "verifyImages", "mutations")
_CONDITIONS = ("matchConditions", "celPreconditions", "preconditions")


def adds_nothing(new: Unit, old: Unit) -> bool:
    """Compare all that a summary does not show; `ir.relaxing` compares the summaries."""
    return _adds_nothing(dig(new.document.body, "spec"), dig(old.document.body, "spec"))


def _adds_nothing(new: Json, old: Json) -> bool:
    new, old = new or {}, old or {}
    if new == old or not (isinstance(new, dict) and isinstance(old, dict)):
        return bool(new == old)
    return all(_is_kept(key, new.get(key), old.get(key)) for key in (new.keys() | old.keys()) - _STEERING)


def _is_kept(key: str, new: Json, old: Json) -> bool:
    if new == old:
        return True
    if key in _CONDITIONS:
        return _keeps_conditions(new, old)
    if key in _REMOVABLE and isinstance(new, list) and isinstance(old, list):
        rest = iter(old)  # In order, so that this takes one pass.
        same = _adds_nothing if key in _HOLDERS else lambda one, other: one == other
        return all(any(same(item, other) for other in rest) for item in new)
    return key in _HOLDERS and _adds_nothing(new, old)


def _keeps_conditions(new: Json, old: Json) -> bool:
    """All of them must hold, so one more can only spare requests."""
    if isinstance(new, dict) and isinstance(old, dict):
        return old.get("any") == new.get("any") and _keeps_conditions(new.get("all"), old.get("all"))
    return not old or (isinstance(new, list) and isinstance(old, list) and all(each in new for each in old))
