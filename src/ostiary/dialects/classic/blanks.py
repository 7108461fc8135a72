"""Reads a policy without the blank blocks that older releases of Kyverno stored in every rule."""

from ostiary.documents.document import Document
from ostiary.documents.fields import Field
from ostiary.model.values import Json, dig

# The second is what a cluster's defaults make of `validate: {}`.
_BLANK_FIELDS: dict[str, dict[str, Json]] = {
    "generate": {"clone": {}, "cloneList": {}},
    "validate": {"allowExistingViolations": True},
}


def root_without_blanks(document: Document) -> Field:
    """`generate: {clone: {}}` beside a `validate` is no second effect."""
    rules = dig(document.body, "spec", "rules")
    if not isinstance(rules, list):
        return Field.root(document)
    kept = [
        {key: block for key, block in rule.items() if not _is_blank(key, block)}
        if isinstance(rule, dict)
        else rule
        for rule in rules
    ]
    return Field(document, "", document.body | {"spec": document.body["spec"] | {"rules": kept}})


def _is_blank(key: str, block: Json) -> bool:
    blank = _BLANK_FIELDS.get(key)
    return blank is not None and isinstance(block, dict) and blank | block == blank
