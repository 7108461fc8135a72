"""Where a generate rule may put objects, and what an update may change of it."""

from ostiary.dialects.classic.generate import generated_objects, listed_kinds
from ostiary.dialects.classic.tenancy import tenant_of
from ostiary.dialects.classic.validity.scopes import Scopes
from ostiary.documents.fields import Field
from ostiary.model.values import Json

_MUTABLE = ("synchronize", "data", "foreach", "orphanDownstreamOnPolicyDelete", "generateExisting")


def check_scopes(generate: Field, scopes: Scopes) -> None:
    for part in generated_objects(generate) if generate.value else ():
        kinds = list(listed_kinds(part["cloneList"])) or [(part["apiVersion"].text(), part["kind"].text())]
        found = {scopes.is_namespaced(*kind) for kind in kinds} - {None}
        if len(found) > 1:
            raise part["cloneList"]["kinds"].error(
                "mixes namespaced and cluster-scoped kinds; split the rule"
            )
        tenant = tenant_of(part)
        if tenant and False in found:
            raise part.error(
                "a namespaced policy cannot generate cluster-scoped resources; use a ClusterPolicy"
            )
        for place in (part, *(part[key] for key in ("clone", "cloneList") if part[key].value)):
            namespace = place["namespace"]
            if tenant and namespace.text() != tenant:
                raise namespace.error(f'must be this policy\'s own namespace, "{tenant}"')
            listing = place is part and part["cloneList"].value and False in found  # Kyverno lets this be.
            if found and bool(namespace.text()) not in found and not listing:
                needed = (
                    "is required for a namespaced kind"
                    if True in found
                    else "must not be set for a cluster-scoped kind"
                )
                raise namespace.error(needed)


def check_update(old: Field, new: Field) -> list[str]:
    """What was generated is found again by its rule, so a rule that still makes it must stay as it was."""
    before, after = ([rule for rule in spec["rules"] if rule["generate"].value] for spec in (old, new))
    patterns = [_without(rule["generate"], _MUTABLE) for rule in after]
    if any(_without(rule["generate"], _MUTABLE) not in patterns for rule in before):
        return ["no synchronization will be performed to the old target resource, which may now go stale"]
    synchronized = any(rule["generate"]["synchronize"].flag() for rule in before)
    free = ("generate", "skipBackgroundRequests", *([] if synchronized else ["match"]))
    kept = [_without(rule, free) for rule in after]
    for rule in before:
        if _without(rule, free) not in kept:
            raise new["rules"].error(
                "changes of immutable fields of a rule spec in a generate rule is disallowed; "
                f'keep the rule "{rule["name"].value}" as it was and add another, or create the policy anew'
            )
    return []


def _without(field: Field, keys: tuple[str, ...]) -> Json:
    return _pruned({key: value for key, value in field.mapping().items() if key not in keys})


def _pruned(value: Json) -> Json:
    """Drop what is empty, since a client may write it or leave it out."""
    if isinstance(value, list):
        return list(map(_pruned, value))
    if isinstance(value, dict):
        return {key: kept for key, item in value.items() if (kept := _pruned(item)) not in (None, "", [], {})}
    return value
