"""Violations in the words of Kyverno's messages and reports."""

from collections.abc import Sequence
from itertools import groupby

import orjson

from ostiary.lang.podsecurity.control import Control, ControlViolation
from ostiary.model.image_reference import normalize_image
from ostiary.model.values import Json


def describe(violations: Sequence[ControlViolation]) -> str:
    return "".join(
        f"(Forbidden reason: {control.reason}, field error list: [{', '.join(map(_field_error, group))}])"
        for control, group in _by_control(violations)
    )


def control_ids(violations: Sequence[ControlViolation]) -> list[str]:
    return [control.id for control, _ in _by_control(violations)]


def controls_json(violations: Sequence[ControlViolation]) -> str:
    """The `controlsJSON` property of a report's result."""
    controls = [
        {
            "ID": control.id,
            "Name": control.name,
            "Images": list(dict.fromkeys(_in_full(each.image) for each in group if each.image)) or None,
        }
        for control, group in _by_control(violations)
    ]
    return orjson.dumps(controls).decode()


def plain_text(value: Json) -> str:
    """Write a value as Go's `%v` does."""
    if isinstance(value, list):
        return f"[{' '.join(map(plain_text, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _by_control(violations: Sequence[ControlViolation]) -> list[tuple[Control, list[ControlViolation]]]:
    return [(control, list(group)) for control, group in groupby(violations, lambda each: each.control)]


def _field_error(violation: ControlViolation) -> str:
    field = violation.prefix + violation.field
    if violation.value is None:
        return f"{field}: Required value"
    if violation.value == "" or isinstance(violation.value, dict):
        return f"{field}: Forbidden"
    return f"{field} is forbidden, forbidden values found: {plain_text(violation.value)}"


def _in_full(image: str) -> str:
    return str(normalize_image(image) or image)
