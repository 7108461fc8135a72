"""Tells a broken policy from what only looks like one in a team's folders."""

import re

from ostiary.dialects.units import CONSTRAINTS_GROUP, DIALECTS, Unit, configures_policies
from ostiary.documents.document import Document
from ostiary.model.errors import InputError
from ostiary.model.values import dig

_WHAT_MATCHES = ("spec.rules", "spec.matchConstraints", "spec.matchConstraints.resourceRules")
_GROUPS = "|".join(map(re.escape, DIALECTS))
_KINDS = "|".join(kind for _, kinds in DIALECTS.values() for kind in kinds)
_SIGN_OF_A_POLICY = re.compile(rf"\bapiVersion\W+(?:{_GROUPS})/|\bkind\W+(?:{_KINDS})\b")


def is_stub(document: Document) -> bool:
    """Tests name a policy, with the status that they await. Only a constraint means something without a spec."""
    return (
        configures_policies(document)
        and document.group != CONSTRAINTS_GROUP
        and not document.body.get("spec")
        and document.body.keys() <= {"apiVersion", "kind", "metadata", "spec", "status"}
    )


def matches_nothing(unit: Unit, error: InputError) -> bool:
    """Tell whether a policy's fault is only that the field which says what it matches is empty."""
    path = error.origin.path
    return path in _WHAT_MATCHES and dig(unit.document.body, *path.split(".")) in (None, [], {})


def may_name_a_policy(text: str) -> bool:
    """For text that does not parse, and so has no tree to ask."""
    return bool(_SIGN_OF_A_POLICY.search(text))
