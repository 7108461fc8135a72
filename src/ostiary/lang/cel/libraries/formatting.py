"""`'%s'.format([...])`, as the strings extension specifies it."""

import math
import re

from ostiary.lang.cel.declarations import CHARACTERS_PER_UNIT, Budget, Library
from ostiary.lang.cel.values import NUMBERS, Duration, Timestamp, Type, Uint, map_keys, type_name
from ostiary.model.errors import EvalError
from ostiary.model.values import Json

LIBRARY = Library()

_CLAUSE = re.compile(r"%(?:%|(?:\.([0-9]*))?(.?))", re.DOTALL)
_MAX_PRECISION_DIGITS = 3


def _check_template(template: str) -> None:
    for clause in _CLAUSE.finditer(template):
        precision, verb = clause.groups()
        if verb == "":
            raise EvalError("unexpected end of string")
        if verb is not None and verb not in "sdfebxXo":
            raise EvalError(f'could not parse formatting clause: unrecognized formatting clause "{verb}"')
        if precision is not None and not 0 < len(precision) <= _MAX_PRECISION_DIGITS:
            raise EvalError("could not parse formatting clause: the precision must be from 0 to 999")


@LIBRARY.method("format", literal=(0, _check_template))
def format_string(budget: Budget, template: str, arguments: list[Json]) -> str:
    _check_template(template)
    budget.charge(len(template) // CHARACTERS_PER_UNIT)
    used = 0

    def fill(clause: re.Match[str]) -> str:
        nonlocal used
        if clause[2] is None:
            return "%"
        if used == len(arguments):
            raise EvalError(f"index {used} out of range")
        used += 1
        value = arguments[used - 1]
        text = _plain(budget, value) if clause[2] == "s" else _numeric(clause[2], int(clause[1] or 6), value)
        budget.charge(1 + len(text) // CHARACTERS_PER_UNIT)
        return text

    return _CLAUSE.sub(fill, template)


def _numeric(verb: str, precision: int, value: Json) -> str:
    kind = type(value)
    if kind in NUMBERS and verb in "dfe":
        return _number(value) if verb == "d" or not math.isfinite(value) else f"{value:.{precision}{verb}}"
    if kind in (int, Uint) or (kind is bool and verb == "b"):
        return format(int(value), verb)
    if kind in (str, bytes) and verb in "xX":
        digits: str = (value.encode(errors="replace") if kind is str else value).hex()
        return digits if verb == "x" else digits.upper()
    raise EvalError(f"error during formatting: %{verb} cannot be used on {type_name(value)}")


def _plain(budget: Budget, value: Json) -> str:
    kind = type(value)
    budget.charge(1 + len(value) // CHARACTERS_PER_UNIT if kind in (str, bytes) else 1)
    if kind is list:
        return f"[{', '.join(_plain(budget, item) for item in value)}]"
    if kind is dict:
        pairs = zip(map_keys(value), value.values(), strict=True)
        entries = sorted((_plain(budget, key), _plain(budget, item)) for key, item in pairs)
        return "{" + ", ".join(f"{key}: {item}" for key, item in entries) + "}"
    if kind in NUMBERS:
        return _number(value)
    if value is None or kind is bool:
        return "null" if value is None else str(value).lower()
    if kind in (bytes, Type):
        return str(value.name if kind is Type else value.decode(errors="replace"))
    if kind in (str, Timestamp, Duration):
        return str(value)
    raise EvalError(f"error during formatting: %s cannot be used on {type_name(value)}")


def _number(value: float) -> str:
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    from decimal import Decimal

    return format(Decimal(repr(value)), "f").removesuffix(".0")
