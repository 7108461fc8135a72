"""How `kyverno apply` and `kyverno test` treat each dialect, for the commands that take their files."""

from msgspec import Struct

from ostiary.dialects.units import DIALECTS, Unit
from ostiary.model.result import PolicyRef
from ostiary.model.values import dig


class Conventions(Struct, frozen=True):
    names_rules: bool = False  # rules are counted, and a test's row picks them by name
    reads_values: bool = False  # a Values file supplies variables, which stand in for lookups
    holds_if_invalid: bool = False  # a test's rows hold for a policy that does not compile
    finds_resources: bool = True  # lookups find the resources under test, even with no cluster resources
    assumes_objects: bool = False  # every Namespace exists, and a parameter is found by its name alone
    wraps_replies: bool = False  # a mocked reply is also found under `body`
    deletes_payloads: bool = False  # a deleting rule judges any JSON payload by its conditions alone


_CONVENTIONS = {
    "classic": Conventions(names_rules=True, reads_values=True, holds_if_invalid=True),
    "policies": Conventions(finds_resources=False, wraps_replies=True, deletes_payloads=True),
    "native": Conventions(assumes_objects=True),
    "gatekeeper": Conventions(),
    "payloads": Conventions(names_rules=True),
}


def conventions_of(policy: PolicyRef) -> Conventions:
    return _CONVENTIONS[DIALECTS[policy.group][0]]


def answers_unmatched(unit: Unit) -> bool:
    """Tell whether `kyverno test` lets any row hold for a resource that this policy does not match."""
    kind = unit.ref.kind.removeprefix("Namespaced")
    if kind not in ("ValidatingPolicy", "MutatingPolicy"):
        return kind != "MutatingAdmissionPolicy"
    constraints = dig(unit.document.body, "spec", "matchConstraints")
    rules = dig(constraints, "resourceRules") or [{}]
    narrowing = ("namespaceSelector", "objectSelector", "excludeResourceRules")
    return (
        len(rules) > 1
        or bool(rules[0].get("resourceNames"))
        or any(dig(constraints, key) for key in narrowing)
    )
