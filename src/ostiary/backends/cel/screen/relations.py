"""Tests that mean the same in every language: equality, order, and what a string holds."""

import re
from collections.abc import Callable, Sequence
from types import NoneType

from msgspec.structs import replace

from ostiary.backends.cel.screen.formulas import conjoin, disjoin
from ostiary.backends.cel.screen.limits import MOST_EXACT
from ostiary.backends.cel.screen.lists import Listed, Loops, Tally, items_of
from ostiary.backends.cel.screen.values import (
    JSON_KINDS,
    NUMBERS,
    UNKNOWN,
    Cases,
    Computed,
    Fixed,
    Item,
    bounded,
    by_kind,
    by_test,
    computed,
    decided,
    fixed,
    limited,
    opposite,
    sides,
    then,
    then_all,
    within_limits,
)
from ostiary.backends.cel.screen.writing import scan_cost
from ostiary.backends.cel.text.code import literal
from ostiary.backends.cel.unprintable import Unprintable
from ostiary.lang.regex import compile_regex
from ostiary.model import wildcard
from ostiary.model.errors import EvalError
from ostiary.model.values import equal

_CONTRARY = {"<": ">=", ">=": "<", ">": "<=", "<=": ">", "==": "!=", "!=": "=="}
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_SIZED = (str, list, dict)
# The comparisons of a size with a constant that only ask whether there is an item, and their answer if none.
_IF_EMPTY = {
    ("==", 0): True,
    ("<=", 0): True,
    ("<", 1): True,
    ("!=", 0): False,
    (">", 0): False,
    (">=", 1): False,
}


def any_holds(values: Sequence[Cases]) -> Cases:
    both = list(map(sides, values))
    return decided(disjoin(*(yes for yes, _ in both)), conjoin(*(no for _, no in both)))


def all_hold(values: Sequence[Cases]) -> Cases:
    both = list(map(sides, values))
    return decided(conjoin(*(yes for yes, _ in both)), disjoin(*(no for _, no in both)))


def holds_of_any(items: Item, test: Callable[[Item], Cases], loops: Loops) -> Cases:
    """Of a list's items, or a map's keys."""
    listed = items_of(items)
    return decided(
        loops.some(listed, lambda item: sides(test(item)).yes),
        loops.every(listed, lambda item: sides(test(item)).no),
    )


def holds_of_all(items: Item, test: Callable[[Item], Cases], loops: Loops) -> Cases:
    return opposite(holds_of_any(items, lambda item: opposite(test(item)), loops))


def related(left: Item, sign: str, right: Item, scans: int = 0) -> Cases:
    return by_test(f"{{}} {sign} {{}}", f"{{}} {_CONTRARY[sign]} {{}}", left, right, scans=scans)


def equals(left: Item, right: Item, loops: Loops) -> Cases:
    """As JSON values: numbers are equal across their types, and nothing else is."""
    if isinstance(left, Fixed):
        if isinstance(right, Fixed):
            return fixed(equal(left.value, right.value))
        left, right = right, left
    kinds = {left.kind, right.kind}
    if not kinds <= {None, float, *JSON_KINDS}:
        raise Unprintable("only JSON's values are tested for equality in a screen")
    if None not in kinds and kinds <= set(NUMBERS):
        return ordered(left, "==", right, loops)
    if None not in kinds and len(kinds) == 2:
        return fixed(False)
    if isinstance(right, Fixed):
        if left.kind is bool:
            return then(by_kind(left, bool), lambda side: equals(side, right, loops))
        if isinstance(left, Listed) and right.value == []:
            return decided(*loops.emptiness(left))
        if left.kind in (list, dict) and not right.value:
            return by_test("size({}) == 0", "size({}) != 0", left)
        return related(left, "==", right)
    left, right = (loops.number(each) if isinstance(each, Tally) else each for each in (left, right))
    if left.kind is not None and right.kind is None:
        left, right = right, left
    return then(by_kind(right, *_SIZED, *NUMBERS, bool, NoneType), lambda other: _equal_in_size(left, other))


def _equal_in_size(left: Item, right: Item) -> Cases:
    """The API server charges by the smaller side."""
    if right.kind not in _SIZED:
        return related(left, "==", _exact(right) if right.kind in NUMBERS else right)
    right, most = bounded(right)
    return related(left, "==", right, scan_cost(most))


def _exact(number: Item) -> Item:
    """For comparing with a number of another type."""
    if not isinstance(number, Computed) or number.most is not None:
        return number
    return limited(limited(number, f"{number.text} < {MOST_EXACT}"), f"{number.text} > -{MOST_EXACT}")


def among(item: Item, holder: Item, loops: Loops) -> Cases:
    """Whether a list has an item that equals this one."""
    if isinstance(holder, Fixed) and isinstance(item, Computed) and item.kind in (str, int, None):
        kinds = set(map(type, holder.value))
        if len(holder.value) > 1 and kinds in ({str}, {int}) and item.kind in (*kinds, None):
            return by_test("{} in {}", "!({} in {})", item, holder, scans=len(holder.value))
    if isinstance(holder, Computed) and holder.shape and isinstance(item, Fixed) and item.kind is str:
        holder, most = bounded(holder)
        return by_test("{} in {}", "!({} in {})", item, holder, scans=most)
    return holds_of_any(holder, lambda each: equals(each, item, loops), loops)


def ordered(left: Item, sign: str, right: Item, loops: Loops) -> Cases:
    """Compare two numbers, of which one is not constant."""
    if isinstance(left, Fixed):
        left, sign, right = right, MIRRORED[sign], left
    if isinstance(left, Tally) and isinstance(right, Fixed) and (sign, right.value) in _IF_EMPTY:
        empty = decided(*loops.emptiness(left.items))
        return empty if _IF_EMPTY[sign, right.value] else opposite(empty)
    left, right = (loops.number(each) if isinstance(each, Tally) else each for each in (left, right))
    if left.kind is not right.kind:  # `dyn`, since the type checker refuses what the evaluator can do.
        left, right = computed("dyn({})", float, left), _exact(right)
    return related(left, sign, right)


def ordered_numbers(left: Item, sign: str, right: Item, loops: Loops) -> Cases:
    """As `ordered`, for items that may be of any type."""

    def compare(first: Item, second: Item) -> Cases:
        return ordered(first, sign, second, loops) if {first.kind, second.kind} <= set(NUMBERS) else UNKNOWN

    return then_all((by_kind(left, *NUMBERS), by_kind(right, *NUMBERS)), compare)


def text_test(method: str, text: Item, part: Item) -> Cases:
    """`startsWith`, `endsWith` or `contains`, on two strings."""
    (text, longest), (part, widest) = bounded(text), bounded(part)
    first, second = scan_cost(longest), scan_cost(widest)
    scans = first * second if method == "contains" else first + second
    return by_test(f"{{}}.{method}({{}})", f"!{{}}.{method}({{}})", text, part, scans=scans)


def _regex_cost(characters: int, regex: str) -> int:
    return scan_cost(characters + 1) * (len(regex) // 4 + 1)


def matches(text: Item, regex: str) -> Cases:
    text, most = bounded(text)
    return by_test("{}.matches({})", "!{}.matches({})", text, Fixed(regex), scans=_regex_cost(most, regex))


def matches_written(text: Item, regex: Item) -> Cases:
    """For a policy's own regular expression, which may be invalid."""
    if not isinstance(regex, Fixed):
        raise Unprintable("only a constant regular expression is screened")
    try:
        compile_regex(regex.value)
    except EvalError:
        return UNKNOWN
    return matches(text, regex.value)


def in_form(text: Computed, regex: str, most: int | None = None) -> Cases:
    """The string, where it matches. Whatever parses it then tests that again first, and so never runs wild."""
    short = (
        bounded(text)[0]
        if most is None
        else replace(limited(text, f"size({text.text}) <= {most}"), most=most)
    )
    assert isinstance(short, Computed)
    assert short.most is not None
    return within_limits(
        limited(short, f"{text.text}.matches({literal(regex)})", _regex_cost(short.most, regex))
    )


def like(text: Item, pattern: str) -> Cases:
    """Whether a string matches a pattern with `*` and `?`."""
    if isinstance(text, Fixed):
        return fixed(wildcard.matches(pattern, text.value))
    core = pattern.strip("*")
    if not wildcard.has_wildcard(pattern):
        return related(text, "==", Fixed(pattern))
    if core in ("", "?") and pattern != "?":
        return related(text, "!=", Fixed("")) if core else fixed(True)
    if wildcard.has_wildcard(core):
        escaped = re.sub(r"[\\.+()|\[\]{}^$]", r"\\\g<0>", pattern)
        return matches(text, f"(?s)^{escaped.replace('?', '.').replace('*', '.*')}$")
    method = "startsWith" if pattern[0] != "*" else "endsWith" if pattern[-1] != "*" else "contains"
    return text_test(method, text, Fixed(core))


def like_any(text: Item, patterns: Sequence[str], loops: Loops) -> Cases:
    exact = [each for each in patterns if not wildcard.has_wildcard(each)]
    wild = (like(text, each) for each in patterns if wildcard.has_wildcard(each))
    return any_holds([among(text, Fixed(exact), loops), *wild])


def concatenated(*parts: Item) -> Item:
    """Of strings."""
    whole: Item = Fixed("")
    for part in parts:
        if isinstance(whole, Fixed) and isinstance(part, Fixed):
            whole = Fixed(whole.value + part.value)
        elif isinstance(whole, Fixed) and not whole.value:
            whole = part
        else:
            (whole, before), (short, added) = bounded(whole), bounded(part)
            whole = computed(
                "({} + {})", str, whole, short, scans=scan_cost(before + added), most=before + added
            )
    return whole


def rewritten(method: str, text: Item) -> Computed:
    """By a method that makes a string no longer."""
    text, most = bounded(text)
    return computed(f"{{}}.{method}()", str, text, scans=scan_cost(most), most=most)


def split(text: Item, separator: Item) -> Computed:
    if not (isinstance(separator, Fixed) and separator.value):
        raise Unprintable("only a constant separator is screened")
    text, most = bounded(text)
    parts = computed("{}.split({})", list, text, separator, scans=2 * scan_cost(most), most=most + 1)
    return replace(parts, item_kind=str)


def digits(number: Item, loops: Loops) -> Computed:
    """An integer as text."""
    return computed("string({})", str, loops.number(number) if isinstance(number, Tally) else number, most=20)


def is_filled(item: Item, loops: Loops) -> Cases:
    """Whether a string, a list or a map has anything in it."""
    if isinstance(item, Listed):
        return opposite(decided(*loops.emptiness(item)))
    return opposite(equals(item, Fixed((item.kind or str)()), loops))
