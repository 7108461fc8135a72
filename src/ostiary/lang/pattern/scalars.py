"""Tests one value against a pattern's leaf: wildcards, `|`, `&`, `!`, comparisons and ranges."""

import operator
import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from ostiary.lang.jmespath.functions.standard import to_number
from ostiary.lang.jmespath.values import scalar_text
from ostiary.model import wildcard
from ostiary.model.duration import parse_duration
from ostiary.model.quantity import parse_quantity
from ostiary.model.values import Json

Test: TypeAlias = Callable[[Json], bool]

COMPARISONS: dict[str, Callable[[Json, Json], bool]] = {
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
    "!": operator.ne,
    "": operator.eq,
}
_END = r"([-+]?[0-9]+(?:\.[0-9]+)?[A-Za-z]*)"
RANGE = re.compile(rf"{_END}(!?)-{_END}")
_NAME = re.compile(r"[A-Za-z][\w./-]*").fullmatch  # with no operator, range or wildcard
_REMEMBERED = frozenset((str, bool, type(None)))
_MEMO_ENTRIES = 256
_MAX_CACHED_LENGTH = 256


class ScalarTerm(NamedTuple):
    sign: str
    operand: str


def alternatives_of(pattern: str) -> list[list[ScalarTerm]]:
    """Split a pattern into alternatives, each a list of terms that must all hold."""
    alternatives = []
    for alternative in pattern.split("|"):
        terms = []
        for written in (part.strip(" ") for part in alternative.split("&")):
            if ends := RANGE.fullmatch(written):
                terms += (
                    [ScalarTerm("outside", written)]
                    if ends[2]
                    else [ScalarTerm(">=", ends[1]), ScalarTerm("<=", ends[3])]
                )
            else:
                sign = (
                    next(sign for sign in COMPARISONS if written.startswith(sign)) if len(written) > 1 else ""
                )
                terms.append(ScalarTerm(sign, written[len(sign) :].strip()))
        alternatives.append(terms)
    return alternatives


def is_only_itself(pattern: str) -> bool:
    """Tell whether a pattern matches no string but the one that it spells."""
    return _NAME(pattern) is not None and parse_duration(pattern) is None and parse_quantity(pattern) is None


def scalar_test(pattern: Json) -> Test:
    """Make the test for a string, number, boolean or null. A list passes when all of its items do."""
    cheap = not isinstance(pattern, str) or len(pattern) <= _MAX_CACHED_LENGTH
    return _scalar_test(pattern) if cheap else _scalar_test.__wrapped__(pattern)


@lru_cache(maxsize=256, typed=True)
def _scalar_test(pattern: Json) -> Test:
    single = _single_test(pattern)
    memo: dict[str | bool | None, bool] = {}

    def test(value: Json) -> bool:
        if value.__class__ not in _REMEMBERED:  # To a dict, the number 1 would be True.
            return all(map(single, value)) if value.__class__ is list else single(value)
        found = memo.get(value)
        if found is None:
            found = single(value)
            if len(str(value)) <= _MAX_CACHED_LENGTH:
                if len(memo) >= _MEMO_ENTRIES:
                    memo.clear()
                memo[value] = found
        return found

    return test


def _single_test(pattern: Json) -> Test:
    if pattern is None:
        return lambda value: not value and not isinstance(value, dict | list)
    if isinstance(pattern, bool):
        return lambda value: value is pattern
    if isinstance(pattern, int):
        return lambda value: to_number(value) == pattern and (value.__class__ is not str or _is_digits(value))
    if not isinstance(pattern, str):
        return lambda value: bool(to_number(value) == pattern)
    alternatives = [[_term_test(term) for term in terms] for terms in alternatives_of(pattern)]
    if len(alternatives) == 1 and len(alternatives[0]) == 1:
        only = alternatives[0][0]
        return lambda value: value == pattern or only(value)
    return lambda value: value == pattern or any(all(test(value) for test in tests) for tests in alternatives)


def _is_digits(numeral: str) -> bool:
    return numeral.lstrip("+-").isdigit()


def _term_test(term: ScalarTerm) -> Test:
    if term.sign == "outside":
        low, high = term.operand.split("!-")
        below, above = _term_test(ScalarTerm("<", low)), _term_test(ScalarTerm(">", high))
        return lambda value: below(value) or above(value)
    compare, matches = COMPARISONS[term.sign], wildcard.matcher(term.operand)
    duration, quantity = parse_duration(term.operand), parse_quantity(term.operand)

    def test(value: Json) -> bool:
        if isinstance(value, dict | list):
            return False
        text = "0" if value is None else scalar_text(value)  # What is absent measures zero.
        if duration is not None and (length := parse_duration(text)) is not None:
            return compare(length, duration)
        if quantity is not None and (size := parse_quantity(text)) is not None:
            return compare(size.amount, quantity.amount)
        return value is not None and term.sign in ("", "!") and matches(text) == (term.sign == "")

    return test
