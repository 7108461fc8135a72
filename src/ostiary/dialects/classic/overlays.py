"""Reads what patterns and strategic merge patches share: an object's shape, with variables in it."""

from ostiary.dialects.classic.expressions import read_template
from ostiary.dialects.classic.references import resolve_current
from ostiary.documents.fields import Field
from ostiary.ir.expressions import JmesPath
from ostiary.lang.jmespath import tree
from ostiary.lang.pattern.tree import Slot
from ostiary.model.values import Json


def read_overlay(field: Field, subject: str, slots: list[JmesPath], *, patching: bool = False) -> Json:
    """Put Slots where variables are, and add their templates to `slots`.

    `subject` is the variable that holds what the overlay is about.
    """
    resolved = resolve_current(field, subject, patching=patching)
    return cut_slots(field.holding(resolved), slots)


def cut_slots(field: Field, slots: list[JmesPath]) -> Json:
    value = field.value
    if isinstance(value, list):
        return [cut_slots(item, slots) for item in field]
    if isinstance(value, dict) and not any("{{" in key for key in value):
        return {key: cut_slots(field[key], slots) for key in value}
    if not isinstance(value, dict) and "{{" not in str(value):
        return value
    template = read_template(field)
    if isinstance(template.tree, tree.Literal):
        return template.tree.value
    slots.append(template)
    return Slot(len(slots) - 1)
