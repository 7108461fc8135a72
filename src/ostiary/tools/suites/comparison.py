"""Compares a mutated or generated object with the one that a suite expects."""

from ostiary.model.values import Json, JsonObject, dig, equal
from ostiary.tools.terminal import object_diff

_MANAGED_BY = {"app.kubernetes.io/managed-by": "kyverno"}


def difference(expected: JsonObject, actual: JsonObject) -> str:
    """A diff, or nothing when they agree but for empty values and the labels that mark generated objects."""
    sides = [_pruned(_without_marks(side)) for side in (expected, actual)]
    return "" if equal(sides[0], sides[1]) else object_diff(sides[0], sides[1], "expected", "actual")


def _without_marks(body: JsonObject) -> JsonObject:
    labels = dig(body, "metadata", "labels")
    if not isinstance(labels, dict):
        return body
    kept = {
        key: value
        for key, value in labels.items()
        if not key.startswith("generate.kyverno.io/") and (key, value) not in _MANAGED_BY.items()
    }
    return body | {"metadata": body["metadata"] | {"labels": kept}}


def _pruned(value: Json) -> Json:
    """Drop nulls, empty maps and empty lists, innermost first."""
    if isinstance(value, dict):
        return {key: kept for key, item in value.items() if (kept := _pruned(item)) is not None} or None
    if isinstance(value, list):
        return [kept for item in value if (kept := _pruned(item)) is not None] or None
    return value
