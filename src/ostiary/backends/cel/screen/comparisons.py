"""The operators of conditions. It mirrors `lang.comparisons`."""

from collections.abc import Sequence
from functools import partial

from ostiary.backends.cel.screen import measures, relations
from ostiary.backends.cel.screen.formulas import ALWAYS, NEVER, Formula, conjoin, disjoin
from ostiary.backends.cel.screen.lists import Loops
from ostiary.backends.cel.screen.printing import Names, RulePrinting
from ostiary.backends.cel.screen.queries import QueryReader
from ostiary.backends.cel.screen.query_functions import as_text
from ostiary.backends.cel.screen.scalars import scalar_matches
from ostiary.backends.cel.screen.values import (
    JSON_KINDS,
    NO_KEY,
    NULL,
    NUMBERS,
    UNKNOWN,
    Cases,
    Computed,
    Fixed,
    Item,
    by_kind,
    decided,
    fixed,
    opposite,
    sides,
    surely,
    then,
    then_all,
)
from ostiary.backends.cel.unprintable import Unprintable
from ostiary.ir.comparisons import Compare, Comparisons
from ostiary.lang.comparisons import EQUALITIES, NEGATED, SET_OPERATORS, members_of, operator_for
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.functions.standard import to_number
from ostiary.lang.pattern.scalars import RANGE
from ostiary.model.duration import parse_duration
from ostiary.model.quantity import parse_quantity
from ostiary.model.wildcard import Wild, has_wildcard

_ORDERS = {"GreaterThan": ">", "GreaterThanOrEquals": ">=", "LessThan": "<", "LessThanOrEquals": "<="}
_EXACT = Wild(key=False, value=False)


def read_comparisons(
    printing: RulePrinting, conditions: Comparisons, names: Names, excused: frozenset[str] = frozenset()
) -> Cases:
    """True or false; or NO_KEY, if a key is missing from one of the `excused` names."""

    def in_turn(compares: Sequence[Compare], decisive: bool) -> Cases:
        if not compares:
            return fixed(not decisive)

        def go_on(item: Item) -> Cases:
            return (
                surely(item)
                if item is NO_KEY or item.is_true is decisive
                else in_turn(compares[1:], decisive)
            )

        found = _read_compare(printing, compares[0], names, excused)
        return then(found if decisive else found[::-1], go_on)  # What ends the matter is tested first.

    some = partial(in_turn, conditions.any, True) if conditions.any else partial(fixed, True)
    every = partial(in_turn, conditions.all, False)
    if conditions.all_first:
        return then(every(), lambda item: some() if item.is_true else surely(item))
    rest = every()
    # An error in `all` counts even when `any` is false.
    return then(
        some(),
        lambda first: (
            surely(first)
            if first is NO_KEY
            else then(rest, lambda second: surely(first if second.is_true else second))
        ),
    )


def _read_compare(printing: RulePrinting, compare: Compare, names: Names, excused: frozenset[str]) -> Cases:
    written, other = compare.operands
    reader = QueryReader(printing, compare.key, names)
    if isinstance(written, tree.Variable) and isinstance(other, tree.Literal) and not compare.quoted:
        is_excused = excused & (tree.names_read(written) or frozenset())
        key = reader.value(written.expression if is_excused else written, NULL)
    else:
        key = reader.lenient(written, NULL)
    value = QueryReader(printing, compare.value, names).lenient(other, NULL)

    def test(left: Item, right: Item) -> Cases:
        if left is NO_KEY:
            return surely(left)
        if isinstance(left, Fixed) and isinstance(right, Fixed):
            return fixed(operator_for(compare.operator, compare.wild)(left.value, right.value))
        return _compare(compare, printing.loops, left, right)

    try:
        return then_all((then(side, lambda item: by_kind(item, *JSON_KINDS)) for side in (key, value)), test)
    except Unprintable as error:
        return printing.give_up(error.problem, compare.source, compare.origin)


def _compare(compare: Compare, loops: Loops, key: Item, value: Item) -> Cases:
    name = compare.operator
    if key.is_null:
        return fixed(False)
    if name in EQUALITIES:
        found = _equals(loops, key, value, compare.wild.value)
    elif name not in SET_OPERATORS:
        return _order(name, loops, key, value)
    elif value.is_null or dict in (key.kind, value.kind):
        return fixed(False)
    else:
        found = _membership(name, compare.wild, loops, key, value)
    return opposite(found) if name in NEGATED else found


def _equals(loops: Loops, key: Item, value: Item, wild: bool) -> Cases:
    if key.kind is str:
        if value.kind in NUMBERS:
            return decided(NEVER, _is_no_measure(key))
        return _equal_texts(loops, key, value, wild) if value.kind is str else fixed(False)
    if key.kind in NUMBERS and value.kind is str:
        if not isinstance(value, Fixed):
            return decided(NEVER, measures.is_no_measure(value))
        value = Fixed(to_number(value.value))
    return relations.equals(key, value, loops)


def _equal_texts(loops: Loops, key: Item, value: Item, wild: bool) -> Cases:
    same, differ = sides(_alike(loops, key, value, Wild(key=False, value=wild)))
    constant, varying = (key, value) if isinstance(key, Fixed) else (value, key)
    is_word = _is_no_measure(constant) == ALWAYS
    found = decided(same, differ if is_word else conjoin(differ, _is_no_measure(varying)))
    if isinstance(constant, Fixed) and isinstance(varying, Computed):
        return measures.either_way(found, measures.measured(varying, "==", constant.value))
    return found


def _is_no_measure(text: Item) -> Formula:
    if not isinstance(text, Fixed):
        return measures.is_no_measure(text)
    return ALWAYS if parse_quantity(text.value) is None and parse_duration(text.value) is None else NEVER


def _order(name: str, loops: Loops, key: Item, value: Item) -> Cases:
    sign = _ORDERS[name.removeprefix("Duration")]
    if isinstance(key, Fixed):
        key, sign, value = value, relations.MIRRORED[sign], key
    if not {key.kind, value.kind} <= {str, *NUMBERS}:
        return fixed(False)
    if name not in _ORDERS:
        return _order_durations(key, sign, value)
    if isinstance(key, Computed) and key.kind is str:
        if value.kind is not str:
            return then(
                measures.as_integer(key), lambda number: relations.ordered(number, sign, value, loops)
            )
        if isinstance(value, Fixed):
            return measures.measured(key, sign, value.value)
        raise Unprintable("ordering two strings of the request is not screened")
    if isinstance(value, Fixed) and value.kind is str:
        value = Fixed(to_number(value.value))
    return relations.ordered(key, sign, value, loops) if value.kind in NUMBERS else UNKNOWN


def _order_durations(key: Item, sign: str, value: Item) -> Cases:
    length = parse_duration(value.value) if isinstance(value, Fixed) and value.kind is str else None
    if length is None:
        raise Unprintable("a duration is screened only against a constant one")
    if not (isinstance(key, Computed) and key.kind is str):
        return UNKNOWN
    bound = measures.duration_constant(length)
    return then(measures.as_duration(key), lambda own: relations.related(own, sign, bound))


def _membership(name: str, wild: Wild, loops: Loops, key: Item, value: Item) -> Cases:
    """Before any negation."""
    operator = SET_OPERATORS[name]
    has = partial(_has, loops, value, wild, operator.deprecated, key.kind is list)
    if key.kind is not list:
        return has(key)
    quantifier = relations.holds_of_all if operator.quantifier is all else relations.holds_of_any
    return quantifier(key, has, loops)


def _has(loops: Loops, value: Item, wild: Wild, deprecated: bool, of_list: bool, item: Item) -> Cases:
    """Whether one key, or one item of a key that is a list, is among the value's members."""
    ends = isinstance(value, Fixed) and value.kind is str and not deprecated and RANGE.fullmatch(value.value)
    if isinstance(value, Fixed) and ends and not ends[2]:
        if not wild.value:
            return then(_word(loops, item), lambda word: relations.equals(word, value, loops))
        scalar = by_kind(item, str, int)
        return then(
            scalar, lambda each: scalar_matches(value.value, each, loops) if each.kind in (str, int) else ()
        )
    within = _EXACT if deprecated and of_list else wild

    def among(word: Item) -> Cases:
        if value.kind is list or (of_list and isinstance(value, Fixed)):
            return _among(loops, word, value, within)
        whole = then(
            _word(loops, value),
            lambda text: _alike(loops, word, text, within if of_list else Wild(False, wild.value)),
        )
        if isinstance(value, Fixed):
            return relations.any_holds([whole, _among(loops, word, value, _EXACT)])
        # Other text may be a range, or a list in JSON.
        plain = sides(relations.matches(value, "^([A-Za-z/]|$)")).yes if value.kind is str else ALWAYS
        return tuple((conjoin(plain, guard), side) for guard, side in whole)

    return then(_word(loops, item), among)


def _word(loops: Loops, item: Item) -> Cases:
    if isinstance(item, Fixed):
        return fixed(*members_of([item.value]) or ())
    return as_text(loops, item)


def _among(loops: Loops, word: Item, members: Item, wild: Wild) -> Cases:
    if not isinstance(members, Fixed):
        return relations.holds_of_any(
            members,
            lambda each: then(_word(loops, each), lambda text: _alike(loops, word, text, wild)),
            loops,
        )
    texts = members_of(members.value) or []
    if isinstance(word, Fixed):
        return relations.any_holds([_alike(loops, word, Fixed(text), wild) for text in texts])
    yes, no = sides(
        relations.like_any(word, texts, loops) if wild.value else relations.among(word, Fixed(texts), loops)
    )
    if not (wild.key and texts):
        return decided(yes, no)
    is_star = sides(relations.equals(word, Fixed("*"), loops)).yes
    return decided(disjoin(yes, is_star), conjoin(no, _is_no_pattern(word)))


def _alike(loops: Loops, key: Item, value: Item, wild: Wild) -> Cases:
    """Whether two strings are the same, or one that may be a pattern matches the other."""
    ways = [relations.equals(key, value, loops)]
    for pattern, text, counts in ((value, key, wild.value), (key, value, wild.key)):
        if counts and not isinstance(pattern, Fixed):
            ways.append(decided(NEVER, _is_no_pattern(pattern)))
        elif counts and isinstance(pattern, Fixed) and has_wildcard(pattern.value):
            ways.append(relations.like(text, pattern.value))
    return relations.any_holds(ways)


def _is_no_pattern(text: Item) -> Formula:
    return sides(relations.matches(text, "[*?]")).no
