"""How a cluster treats each dialect's policies, beyond what their rules say."""

from collections.abc import Iterable

from msgspec import Struct

from ostiary.dialects.units import (
    BINDINGS,
    CONSTRAINTS_GROUP,
    DIALECTS,
    NATIVE_GROUP,
    PAYLOADS_GROUP,
    TEMPLATES_GROUP,
)
from ostiary.ir.replication import SETTING_GROUPS
from ostiary.model.kinds import ApiResource, guess_plural
from ostiary.model.result import PolicyRef


class Traits(Struct, frozen=True):
    """Each follows the engine that the dialect comes from."""

    rank: int  # policies run in this order, which matters for mutations
    edits_early: bool = False  # before the mutations that must run only once
    scans_mutations: bool = True  # a scan reports the objects that a mutation would still change
    spares_targets: bool = True  # leaves alone the stored objects that the settings keep from the webhooks
    needs_rights_first: bool = False  # is refused, not only unready, while the controller lacks a right
    prunes_generated: bool = False  # a synchronizing rule deletes the objects that it no longer plans
    reapplies_generated: bool = False  # server-side apply runs on each trigger, synchronized or not
    event_version: str = ""  # the version that Events name a policy by, if not the one that it was read in


_TRAITS = {
    "classic": Traits(
        0, edits_early=True, scans_mutations=False, spares_targets=False, needs_rights_first=True
    ),
    "native": Traits(1),
    "policies": Traits(2, prunes_generated=True, reapplies_generated=True, event_version="v1beta1"),
    "gatekeeper": Traits(3),
    "payloads": Traits(4),
}
# The API server enforces these itself, so they are only scanned. Each is a group and a kind.
SERVER_ENFORCED = tuple((NATIVE_GROUP, kind) for kind in (*DIALECTS[NATIVE_GROUP][1], *BINDINGS))
# The groups that have namespaced policies, which act with Ostiary's rights.
TENANT_GROUPS = ("kyverno.io", "policies.kyverno.io")
# By kind, without its `Namespaced`: the word in the names of its own `kyverno_*` metrics.
METRIC_FAMILIES = {
    "ValidatingPolicy": "validating",
    "MutatingPolicy": "mutating",
    "ImageValidatingPolicy": "image_validating",
}


def traits_of(ref: PolicyRef) -> Traits:
    return _TRAITS[DIALECTS[ref.group][0]]


def metric_family_of(ref: PolicyRef) -> str:
    return METRIC_FAMILIES.get(ref.kind.removeprefix("Namespaced"), "")


def is_enforced_crd(name: str, *, gatekeeper: bool = True) -> bool:
    """Tell whether a CRD is of policies or exceptions that Ostiary enforces, given the flag `--gatekeeper`."""
    plural, _, group = name.partition(".")
    dialect, kinds = DIALECTS.get(group, ("", ()))
    if group in (NATIVE_GROUP, PAYLOADS_GROUP) or (dialect == "gatekeeper" and not gatekeeper):
        return False
    # Gatekeeper's mutators have no plural of their own.
    return group == CONSTRAINTS_GROUP or plural in (*map(guess_plural, kinds), *map(str.lower, kinds))


def checked_resources(watched: Iterable[ApiResource]) -> set[tuple[str, str]]:
    """Each group and plural that must be checked when it is written, where these kinds are watched."""
    # A constraint can follow its CRD sooner than a webhook could be registered for that.
    resources = {(kind.group, kind.plural) for kind in watched if kind.group != CONSTRAINTS_GROUP}
    if any(group == TEMPLATES_GROUP for group, _ in resources):
        resources |= {(group, "*") for group in (CONSTRAINTS_GROUP, *SETTING_GROUPS)}
    return resources
