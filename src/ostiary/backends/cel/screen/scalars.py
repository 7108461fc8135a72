"""A pattern's leaves: wildcards, `|`, `&`, `!`, comparisons and ranges. It mirrors `lang.pattern.scalars`."""

from ostiary.backends.cel.screen import measures, relations
from ostiary.backends.cel.screen.formulas import NEVER, conjoin
from ostiary.backends.cel.screen.lists import Loops, Tally
from ostiary.backends.cel.screen.values import (
    JSON_KINDS,
    UNKNOWN,
    Cases,
    Computed,
    Fixed,
    Item,
    by_kind,
    decided,
    fixed,
    only_if,
    opposite,
    sides,
    then,
)
from ostiary.lang.pattern.scalars import ScalarTerm, alternatives_of, scalar_test
from ostiary.model.duration import parse_duration
from ostiary.model.quantity import parse_quantity
from ostiary.model.values import Json

_SIGNS = {"": "==", "!": "!="}


def scalar_matches(written: Json, item: Item, loops: Loops) -> Cases:
    """For one value. A list never matches here: whoever has one asks about its items."""

    def test(value: Item) -> Cases:
        if value.kind in (list, dict):
            return fixed(False)
        if isinstance(value, Fixed):
            return fixed(scalar_test(written)(value.value))
        value = loops.number(value) if isinstance(value, Tally) else value
        assert isinstance(value, Computed)
        return (
            _of_text(written, value, loops) if isinstance(written, str) else _of_other(written, value, loops)
        )

    return then(by_kind(item, *JSON_KINDS), test)


def _of_other(written: Json, value: Computed, loops: Loops) -> Cases:
    if isinstance(written, bool):
        return fixed(False)
    if written is None:
        return relations.equals(value, Fixed("" if value.kind is str else 0), loops)
    if value.kind is int:
        return relations.equals(value, Fixed(written), loops)
    number = then(measures.as_integer(value), lambda own: relations.equals(own, Fixed(written), loops))
    return measures.either_way(number, decided(NEVER, measures.is_no_measure(value)))


def _of_text(written: str, value: Computed, loops: Loops) -> Cases:
    alternatives = [[_term(term, value, loops) for term in terms] for terms in alternatives_of(written)]
    yes, no = sides(relations.any_holds(list(map(relations.all_hold, alternatives))))
    # A string that is spelt as the pattern is matches it, whatever the pattern says.
    return decided(yes, conjoin(no, sides(relations.equals(value, Fixed(written), loops)).no))


def _term(term: ScalarTerm, value: Computed, loops: Loops) -> Cases:
    if term.sign == "outside":
        low, high = term.operand.split("!-")
        return relations.any_holds(
            [_term(ScalarTerm("<", low), value, loops), _term(ScalarTerm(">", high), value, loops)]
        )
    sign, quantity = _SIGNS.get(term.sign, term.sign), parse_quantity(term.operand)
    if quantity is None and parse_duration(term.operand) is None:
        return _as_words(term, value if value.kind is str else relations.digits(value, loops))
    if value.kind is int:
        is_whole = quantity is not None and quantity.amount.denominator == 1
        return (
            relations.ordered(value, sign, Fixed(int(quantity.amount)), loops)
            if quantity and is_whole
            else UNKNOWN
        )
    as_words = only_if(measures.is_no_measure(value), _as_words(term, value))
    return measures.either_way(measures.measured(value, sign, term.operand), as_words)


def _as_words(term: ScalarTerm, text: Computed) -> Cases:
    if term.sign not in _SIGNS:
        return fixed(False)
    found = relations.like(text, term.operand)
    return opposite(found) if term.sign else found
