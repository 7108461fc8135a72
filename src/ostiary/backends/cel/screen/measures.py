"""Numbers, quantities and durations in strings.

Only plain spellings are read, on which the engine's parsers and the API server's agree, and which are quick.
"""

import re

from ostiary.backends.cel.screen.formulas import Formula, disjoin
from ostiary.backends.cel.screen.relations import in_form, matches, related
from ostiary.backends.cel.screen.values import Cases, Computed, Fixed, Item, computed, decided, sides, then
from ostiary.lang.cel.libraries.kubernetes.quantities import QuantityValue
from ostiary.lang.cel.values import Duration
from ostiary.model.duration import parse_duration

_QUANTITY = r"^([0-9]{1,15}|[0-9]{1,6}([.][0-9]{1,3})?(m|k|[MGT]i?|Ki)?)$"
_DURATION = "^([0-9]{1,5}[hms]){1,3}$"
_INTEGER = "^(0|-?[1-9][0-9]{0,8})$"
_LONGEST = 18
_PARSING_COST = 2


def as_quantity(text: Computed) -> Cases:
    return _parsed(text, _QUANTITY, "quantity", QuantityValue)


def as_duration(text: Computed) -> Cases:
    return _parsed(text, _DURATION, "duration", Duration)


def as_integer(text: Computed) -> Cases:
    return _parsed(text, _INTEGER, "int", int, 10**9)


def _parsed(text: Computed, form: str, function: str, kind: type, most: int | None = None) -> Cases:
    return tuple(
        (guard, computed(f"{function}({{}})", kind, plain, scans=_PARSING_COST, most=most))
        for guard, plain in in_form(text, form, _LONGEST)
    )


def duration_constant(nanoseconds: int) -> Computed:
    return Computed(f"duration('{nanoseconds}ns')", Duration)


def quantity_constant(text: str) -> Computed:
    return computed("quantity({})", QuantityValue, Fixed(text), scans=_PARSING_COST)


def is_plain_quantity(text: str) -> bool:
    return re.fullmatch(_QUANTITY, text) is not None


def compared_quantities(left: Item, sign: str, right: Item) -> Cases:
    return related(computed("{}.compareTo({})", int, left, right), sign, Fixed(0))


def measured(text: Computed, sign: str, bound: str) -> Cases:
    """Compare as quantities or as durations. `5m` is both, but then both ways give one answer."""
    ways = []
    if is_plain_quantity(bound):
        amount = quantity_constant(bound)
        ways.append(then(as_quantity(text), lambda own: compared_quantities(own, sign, amount)))
    if re.fullmatch(_DURATION, bound) and (nanoseconds := parse_duration(bound)) is not None:
        ways.append(then(as_duration(text), lambda own: related(own, sign, duration_constant(nanoseconds))))
    return either_way(*ways)


def is_no_measure(text: Item) -> Formula:
    """Where a string surely is no number, quantity or duration."""
    return sides(matches(text, "^[-+.0-9]")).no


def either_way(*ways: Cases) -> Cases:
    """Join several partial answers to one question."""
    both = list(map(sides, ways))
    return decided(disjoin(*(yes for yes, _ in both)), disjoin(*(no for _, no in both)))
