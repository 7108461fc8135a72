"""JMESPath's functions, on items that are not all constant, and of the types that their signatures ask for."""

from collections.abc import Callable
from functools import partial

from ostiary.backends.cel.screen import measures, relations
from ostiary.backends.cel.screen.formulas import ALWAYS, NEVER, Formula
from ostiary.backends.cel.screen.lists import Listed, Loops, items_of, single, size_of
from ostiary.backends.cel.screen.values import (
    UNKNOWN,
    Cases,
    Computed,
    Fixed,
    Item,
    by_kind,
    fixed,
    if_short,
    member,
    only_if,
    surely,
    then,
    where,
)
from ostiary.backends.cel.unprintable import Unprintable
from ostiary.lang.jmespath.values import scalar_text


def as_text(loops: Loops, item: Item) -> Cases:
    """A string, an integer or a boolean, as text."""

    def write(scalar: Item) -> Cases:
        if scalar.kind not in (str, int, bool):
            return UNKNOWN
        if isinstance(scalar, Fixed):
            return fixed(scalar_text(scalar.value))
        return surely(scalar if scalar.kind is str else relations.digits(scalar, loops))

    return then(by_kind(item, str, int, bool), write)


def as_short_text(loops: Loops, item: Item) -> Cases:
    """As `as_text`, where the engine pays by the character."""
    return then(as_text(loops, item), if_short)


def values_of(loops: Loops, holder: Item) -> Cases:
    return loops.complete(loops.expanded(items_of(holder), lambda key: single(member(holder, key))))


def _contains(loops: Loops, whole: Item, part: Item) -> Cases:
    if whole.kind is list:
        return relations.among(part, whole, loops)
    return relations.text_test("contains", whole, part) if part.kind is str else fixed(False)


def _recased(method: str, _: Loops, text: Computed) -> Cases:
    """CEL changes only ASCII letters."""
    ascii_only = relations.in_form(text, "^[ -~]*$")
    return then(ascii_only, lambda _: surely(relations.rewritten(method, text)))


def _regex_match(loops: Loops, regex: Item, item: Item) -> Cases:
    return then(as_text(loops, item), lambda text: relations.matches_written(text, regex))


def _pattern_match(loops: Loops, pattern: Item, item: Item) -> Cases:
    if not isinstance(pattern, Fixed):
        raise Unprintable("only a constant pattern is screened")
    return then(as_text(loops, item), lambda text: relations.like(text, pattern.value))


def _sort(loops: Loops, items: Item) -> Cases:
    """Of strings. Only a list that was written out is ever asked for its order."""

    def is_text(item: Item) -> Formula:
        return where(by_kind(item, str), lambda each: ALWAYS if each.kind is str else NEVER)

    listed = Listed(items_of(items).parts)
    return only_if(loops.every(listed, is_text), surely(listed))


def _to_number(_: Loops, item: Item) -> Cases:
    if isinstance(item, Computed) and item.kind is str:
        return measures.as_integer(item)
    return surely(item) if item.kind is int else fixed(None)


FUNCTIONS: dict[str, Callable[..., Cases]] = {
    "length": lambda loops, item: size_of(item, loops),
    "keys": lambda _, holder: surely(items_of(holder)),
    "values": values_of,
    "contains": _contains,
    "starts_with": lambda _, text, part: relations.text_test("startsWith", text, part),
    "ends_with": lambda _, text, part: relations.text_test("endsWith", text, part),
    "to_upper": partial(_recased, "upperAscii"),
    "to_lower": partial(_recased, "lowerAscii"),
    "regex_match": _regex_match,
    "pattern_match": _pattern_match,
    "split": lambda _, text, separator: surely(relations.split(text, separator)),
    "sort": _sort,
    "to_array": lambda _, item: surely(item if item.kind is list else Listed((item,))),
    "to_string": as_short_text,
    "to_number": _to_number,
    "not_null": lambda _, *items: surely(next((each for each in items if not each.is_null), items[-1])),
}
