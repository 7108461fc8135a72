"""The rules by which a cluster refuses a policy or an exception that compiles. Files are run regardless."""

from collections.abc import Callable

from ostiary.dialects.units import Unit, dialect_of
from ostiary.model.errors import InputError
from ostiary.model.kinds import ApiResource

# A policy that fits its schema and does not compile, so that only Ostiary's webhook refuses it.
PROBE_GROUP, PROBE_KIND = "policies.kyverno.io", "ValidatingPolicy"
_PODS = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
PROBE_SPEC = {"matchConstraints": {"resourceRules": [_PODS]}, "validations": [{"expression": "("}]}


def has_validity_rules(unit: Unit) -> bool:
    return dialect_of(unit.ref) == "classic"


def check_validity(
    unit: Unit, describe: Callable[[str, str], ApiResource | None] | None = None, old: Unit | None = None
) -> list[str]:
    """Return warnings, or raise InputError.

    `describe` finds one of the cluster's kinds by apiVersion and name; `old` is what an update replaces.
    """
    if not has_validity_rules(unit):
        return []
    from ostiary.dialects.classic.validity import check

    return check(unit, describe, old)


def refusal_of(unit: Unit) -> InputError | None:
    """Why any cluster would refuse it."""
    try:
        check_validity(unit)
    except InputError as error:
        return error
    return None
