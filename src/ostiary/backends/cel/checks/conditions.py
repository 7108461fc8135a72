"""Preconditions and deny conditions in CEL."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from ostiary.backends.cel.checks.comparisons import (
    UNIT_DURATION,
    as_number,
    equal_texts,
    is_resource_amount,
    like,
    like_computed,
    measured,
    samples_for,
    text_of,
)
from ostiary.backends.cel.checks.memberships import membership
from ostiary.backends.cel.expressions.printer import Printer
from ostiary.backends.cel.expressions.scope import Excused
from ostiary.backends.cel.expressions.values import ANY, NUMERIC, Value, condition, constant, over
from ostiary.backends.cel.text import code
from ostiary.backends.cel.text.code import FALSE, TRUE, Code, all_of, among, any_of, literal, negate, relate
from ostiary.backends.cel.unprintable import Unprintable, printing
from ostiary.ir.comparisons import Compare, Comparisons
from ostiary.lang.comparisons import SET_OPERATORS, is_plain_word, operator_for
from ostiary.lang.jmespath.functions.standard import to_number
from ostiary.model.duration import SECOND, parse_duration
from ostiary.model.quantity import parse_quantity

_ORDERS = {"GreaterThan": ">", "GreaterThanOrEquals": ">=", "LessThan": "<", "LessThanOrEquals": "<="}
_MIRRORED = {">": "<", ">=": "<=", "<": ">", "<=": ">="}
_INFINITIES = {">": "(?i)^[+]?inf(inity)?$", "<": "(?i)^-inf(inity)?$"}
_FOLDED_NOTE = (
    "a condition with the same answer for any value is left out, and so is its error for a missing one"
)
_UNTYPED_NOTE = (
    "is of unknown type and is compared as written; as text it could be a wildcard or a measure; give its CRD"
)


class _Step(NamedTuple):
    test: Code
    risky: bool  # it may be an error
    has_keys: Code = TRUE  # if not, the conditions as a whole are false


def print_conditions(
    printer: Printer, conditions: Comparisons, excused: frozenset[str] = frozenset()
) -> list[Code]:
    """Parts that must all hold. A key that is missing from one of the `excused` names makes them false."""
    some, every = (
        [_tracked(printer, each, excused) for each in part] for part in (conditions.any, conditions.all)
    )
    either = _Step(_in_order(some, decisive=TRUE) if some else TRUE, any(each.risky for each in some))
    if conditions.all_first:
        whole = _in_order([*every, either], decisive=FALSE)
    elif some and any(each.risky for each in every):
        # An error in `all` counts even when `any` is false.
        rest = _in_order(every, decisive=FALSE)
        whole = code.branch(either.test, rest, negate(code.guarded(rest, TRUE)))
    else:
        whole = _in_order([either, *every], decisive=FALSE)
    return [] if whole is TRUE else list(whole.operands) if whole.level is code.Precedence.AND else [whole]


def _tracked(printer: Printer, written: Compare, excused: frozenset[str]) -> _Step:
    before, excuses = printer.found.risks, Excused(excused, [])
    compare = partial(_compare, printer, written)
    with printing(written.origin):
        key, value = map(replace(printer, excused=excuses).value, written.operands)
        found = over(key, lambda left: over(value, partial(compare, left), with_null=True), with_null=True)
        printer.destination.checked(found.code)
    risky = printer.found.risks > before
    if risky and found.code in (TRUE, FALSE):
        printer.note(f"{_FOLDED_NOTE}: {written.source}")
    return _Step(found.code, risky, all_of(*excuses.tests))


def _in_order(steps: Sequence[_Step], decisive: Code) -> Code:
    """In CEL a later operand of `&&` or `||` can hide an earlier one's error, which `?:` does not."""
    whole = negate(decisive)
    for test, risky, has_keys in reversed(steps):
        if not risky or whole is negate(decisive):
            whole = any_of(test, whole) if decisive is TRUE else all_of(test, whole)
        elif whole is decisive:
            whole = code.guarded(test, TRUE) if decisive is TRUE else negate(code.guarded(test, TRUE))
        else:
            whole = code.branch(test, TRUE, whole) if decisive is TRUE else code.branch(test, whole, FALSE)
        whole = all_of(has_keys, whole)
    return whole


def _compare(printer: Printer, written: Compare, key: Value, value: Value) -> Value:
    operator, wild = written.operator, written.wild
    if key.is_constant and value.is_constant:
        return constant(operator_for(operator, wild)(key.constant, value.constant))
    if "null" in (key.kind, value.kind):
        return constant(key.kind != "null" and operator.startswith("NotEqual"))
    for side, other in ((key, value), (value, key)):
        if other.is_constant:
            listed = other.constant if isinstance(other.constant, list) else [other.constant]
            samples = [sample for each in listed for sample in samples_for(each)]
            printer.compared(side.item("") if side.kind == "list" else side, *samples)
    if operator in SET_OPERATORS:
        return condition(membership(printer, operator, wild, key, value))
    if sign := _ORDERS.get(operator.removeprefix("Duration")):
        ordered = _order(key, sign, value, operator.startswith("Duration"))
        if not operator.startswith("Duration"):
            ordered = any_of(ordered, _by_number_in_text(key, sign, value))
        return condition(ordered)
    same = _equals(printer, key, value if wild.value else replace(value, wildcard_free=True, patterned=False))
    return condition(negate(same) if operator.startswith("Not") else same)


def _by_number_in_text(key: Value, sign: str, value: Value) -> Code:
    """Beside a duration, the text of a number is whole seconds. Beside any other bound, `Inf` is past it."""
    if key.is_constant:
        return _by_number_in_text(value, _MIRRORED[sign], key)
    if key.kind not in ("string", ANY) or value.kind not in ("string", *NUMERIC) or is_resource_amount(key):
        return FALSE
    length = parse_duration(value.constant) if isinstance(value.constant, str) else None
    if length is None or parse_quantity(value.constant) is not None:
        return text_of(key).call("matches", literal(_INFINITIES[sign[0]]))
    numeric, number = as_number(key)
    return all_of(
        numeric, relate(code.call("double", code.call("int", number)), sign, literal(length / SECOND))
    )


def _equals(printer: Printer, key: Value, value: Value) -> Code:
    written = value.constant
    if isinstance(written, bool) and key.kind == "boolean":
        return key.code if written else negate(key.code)
    if isinstance(written, str) and not is_plain_word(written):
        if key.kind in NUMERIC:
            number = to_number(written)
            return FALSE if number is None else among(key.code, [number])
        if key.kind not in ("string", ANY):
            return FALSE
        # To this operator the text 0 is no duration, on either side.
        found = measured(key, "==", written, None if written == "0" else UNIT_DURATION)
        return all_of(*found) if found else like(text_of(key), written)
    if key.kind == value.kind == "string" and not value.is_constant:
        return equal_texts(key, value)
    if is_plain_word(key.constant) and value.kind == ANY:
        return all_of(relate(code.call("type", value.code), "==", Code("string")), equal_texts(key, value))
    if (
        value.patterned
        and value.kind in ("string", ANY)
        and not value.is_constant
        and key.kind not in NUMERIC
    ):
        return like_computed(key.code, value.code)
    if key.kind in NUMERIC and value.kind in ("string", ANY) and not value.is_constant:
        numeric, parsed = as_number(value)
        return all_of(numeric, relate(code.call("double", key.code), "==", parsed))
    if ANY not in (key.kind, value.kind) and key.kind != value.kind:
        return (
            relate(code.call("dyn", key.code), "==", value.code)
            if {key.kind, value.kind} == set(NUMERIC)
            else FALSE
        )
    if not value.is_constant and {key.kind, value.kind} <= {"string", ANY}:
        printer.note(f"{key.code if key.kind == ANY else value.code} {_UNTYPED_NOTE}")
    return relate(key.code, "==", value.code)


def _order(key: Value, sign: str, value: Value, of_durations: bool) -> Code:
    if key.is_constant:
        return _order(value, _MIRRORED[sign], key, of_durations)
    if value.kind in ("list", "map", "boolean"):
        return FALSE
    bound = value.constant
    if of_durations and value.is_constant and key.kind not in NUMERIC:
        if not isinstance(bound, str):
            bound = f"{bound}s"
        elif bound.endswith("m"):  # It would be a quantity too.
            bound = f"{parse_duration(bound)}ns"
    if value.is_constant and value.kind in NUMERIC and key.kind == "string" and not of_durations:
        # Beside a duration, a number is seconds.
        timed, sized = (measured(key, sign, f"{bound}{unit}") for unit in ("s", ""))
        if timed and sized:
            return code.choose(*timed, all_of(*sized))
    if isinstance(bound, str) and not (of_durations and key.kind in NUMERIC):
        if key.kind in NUMERIC and to_number(bound) is None:
            raise Unprintable(f'comparing a number with "{bound}" is not converted')
        if found := measured(key, sign, bound):
            return all_of(*found)
    if of_durations or isinstance(bound, str):
        raise Unprintable("ordering is converted for numbers, and against a fixed quantity or duration")
    if not value.is_constant and not (key.kind in NUMERIC or value.kind in NUMERIC):
        raise Unprintable(
            "ordering two values that may be quantities, durations or versions is not converted"
        )
    (left_fits, left), (right_fits, right) = as_number(key), as_number(value)
    if not key.kind == value.kind == "integer":
        left = code.call("double", left) if key.kind == "integer" else left
        if value.is_constant:
            right = literal(float(bound))
        elif value.kind == "integer":
            right = code.call("double", right)
    return all_of(left_fits, right_fits, relate(left, sign, right))
