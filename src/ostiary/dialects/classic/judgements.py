"""Reads `pattern`, `anyPattern`, `deny` and `foreach`."""

from collections.abc import Sequence

from ostiary.dialects.classic.conditions import read_conditions
from ostiary.dialects.classic.loops import LOOP_KEYS, read_loop
from ostiary.dialects.classic.overlays import read_overlay
from ostiary.documents.fields import Field
from ostiary.ir.expressions import JmesPath
from ostiary.ir.judgements import CheckLoop, Deny, ForEach, Judgement, Matches
from ostiary.lang.pattern.tree import parse_pattern

FORMS = ("pattern", "anyPattern", "deny", "foreach")


def only_form(field: Field, forms: Sequence[str]) -> str:
    given = [form for form in forms if field[form] and (form == "deny" or field[form].value not in ("", []))]
    if len(given) != 1:
        found = f", not {' and '.join(given)}" if given else ""
        raise field.error(f"needs exactly one of {', '.join(forms)}{found}")
    return given[0]


def read_judgement(field: Field, rule: str, message: JmesPath | None, depth: int = 0) -> Judgement:
    """Read a `validate`, or the body of a loop that is within `depth` loops, itself included."""
    form = only_form(field, FORMS)
    body = field[form]
    if form == "foreach":
        return ForEach(tuple(_read_check_loop(item, rule, message, depth) for item in body), body.origin)
    if form == "deny":
        return read_deny(body, rule, message)
    subject = "element" if depth and field["elementScope"].flag(True) else "request.object"
    numbered = form == "anyPattern"
    slots: list[JmesPath] = []
    written = body.required() if numbered else [body]
    alternatives = tuple(parse_pattern(read_overlay(each, subject, slots)) for each in written)
    return Matches(alternatives, tuple(slots), f"rule {rule}", numbered, message, body.origin)


def read_deny(deny: Field, rule: str, message: JmesPath | None) -> Deny:
    conditions = read_conditions(deny.only("conditions")["conditions"])
    return Deny(conditions, f"validation error: rule {rule} failed", message, deny.origin)


def _read_check_loop(field: Field, rule: str, message: JmesPath | None, depth: int) -> CheckLoop:
    over = read_loop(field.only(*LOOP_KEYS, "elementScope", *FORMS), depth)
    element_scope = field["elementScope"].flag() if field["elementScope"] else None
    return CheckLoop(over, read_judgement(field, rule, message, depth + 1), element_scope)
