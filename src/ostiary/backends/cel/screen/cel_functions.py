"""CEL's operators and functions, on items that are not all constant."""

from collections.abc import Callable
from functools import partial
from types import NoneType
from typing import TypeAlias

from ostiary.backends.cel.screen import measures, relations
from ostiary.backends.cel.screen.formulas import conjoin
from ostiary.backends.cel.screen.lists import (
    Loops,
    Tally,
    chained,
    item_at,
    items_of,
    size_of,
    spliced,
)
from ostiary.backends.cel.screen.values import (
    JSON_KINDS,
    NO_KEY,
    NUMBERS,
    UNKNOWN,
    Cases,
    Computed,
    Fixed,
    Item,
    Members,
    bounded,
    by_kind,
    computed,
    fixed,
    is_known,
    limited,
    member,
    only_if,
    opposite,
    sides,
    surely,
    then,
    then_all,
    within_limits,
)
from ostiary.backends.cel.screen.writing import scan_cost
from ostiary.backends.cel.unprintable import Unprintable
from ostiary.lang.cel.libraries.kubernetes.quantities import QuantityValue
from ostiary.lang.cel.values import ABSENT, BUILT_IN_TYPES, Duration, Optional, Type
from ostiary.model.quantity import Quantity

_Function: TypeAlias = Callable[..., Cases]  # of the Loops, and then the items

_SMALL = 2**31
_EMPTY = Fixed(Optional())


class Wrapped(Item, frozen=True, eq=False):
    """An optional with a value that is not constant."""

    value: Item

    @property
    def kind(self) -> type | None:
        return Optional


def wrapped(item: Item) -> Item:
    """An optional, which is empty for NO_KEY."""
    if isinstance(item, Fixed):
        return Fixed(Optional(item.value)) if item is not NO_KEY else _EMPTY
    return Wrapped(item)


def unwrapped(optional: Item) -> Item:
    """An optional's value, or NO_KEY."""
    if isinstance(optional, Wrapped):
        return optional.value
    assert isinstance(optional, Fixed)
    return NO_KEY if optional.value.value is ABSENT else Fixed(optional.value.value)


def _taking(function: _Function, *parameters: tuple[type, ...]) -> _Function:
    """Call the function for the cases in which each argument has one of its parameter's kinds."""

    def call(loops: Loops, *arguments: Item) -> Cases:
        if len(arguments) != len(parameters):
            raise Unprintable("the function is not screened with these arguments")

        def if_fitting(*items: Item) -> Cases:
            fits = all(item.kind in kinds for item, kinds in zip(items, parameters, strict=True))
            return function(loops, *items) if fits else UNKNOWN

        split = (by_kind(item, *kinds) for item, kinds in zip(arguments, parameters, strict=True))
        return then_all(split, if_fitting)

    return call


def _equals(loops: Loops, left: Item, right: Item) -> Cases:
    if Optional not in (left.kind, right.kind):
        return relations.equals(left, right, loops)
    if left.kind is not right.kind:
        return fixed(False)
    left, right = unwrapped(left), unwrapped(right)
    return fixed(left is right) if left is NO_KEY or right is NO_KEY else _equals(loops, left, right)


def _order(sign: str, loops: Loops, left: Item, right: Item) -> Cases:
    if Duration in (left.kind, right.kind):
        return (
            relations.related(_written(left), sign, _written(right)) if left.kind is right.kind else UNKNOWN
        )
    if str in (left.kind, right.kind):
        return _taking(partial(_order_texts, sign), (str,), (str,))(loops, left, right)
    if not {left.kind, right.kind} <= {*NUMBERS, None, NoneType}:
        raise Unprintable("only numbers, strings and durations are ordered in a screen")
    return relations.ordered_numbers(left, sign, right, loops)


def _order_texts(sign: str, _: Loops, left: Item, right: Item) -> Cases:
    right, most = bounded(right)
    return relations.related(left, sign, right, scan_cost(most))


def _written(item: Item) -> Item:
    """A constant quantity or duration as CEL that gives it."""
    if not isinstance(item, Fixed):
        return item
    if item.kind is Duration:
        return measures.duration_constant(item.value.nanos)
    text = str(Quantity(item.value.amount))
    if not measures.is_plain_quantity(text):
        text = str(Quantity(item.value.amount, "binary"))
    if not measures.is_plain_quantity(text):
        raise Unprintable(f"the quantity {text} is not screened")
    return measures.quantity_constant(text)


def _is_in(loops: Loops, item: Item, holder: Item) -> Cases:
    def has_key(_: Loops, key: Item, mapping: Item) -> Cases:
        return then(member(mapping, key), lambda found: fixed(found is not NO_KEY))

    def test(whole: Item) -> Cases:
        if whole.kind is list:
            return relations.among(item, whole, loops)
        return _taking(has_key, (str,), (dict,))(loops, item, whole)

    return then(by_kind(holder, list, dict), test)


def _add(loops: Loops, left: Item, right: Item) -> Cases:
    if left.kind is not right.kind:
        return UNKNOWN
    if left.kind is list:
        return loops.complete(chained(map(items_of, (left, right))))
    return (
        surely(relations.concatenated(left, right)) if left.kind is str else _compute("+", loops, left, right)
    )


def _compute(sign: str, loops: Loops, left: Item, right: Item) -> Cases:
    """Integers are kept so small that nothing overflows."""
    if sign in "/%" and not (isinstance(right, Fixed) and right.value > 0):
        raise Unprintable("only a positive constant is screened as a divisor")
    (left, first), (right, second) = _small(left, loops), _small(right, loops)
    most = first * second if sign == "*" else first + second
    if most >= 2**63:
        raise Unprintable("its numbers may grow too large")
    return within_limits(computed(f"({{}} {sign} {{}})", int, left, right, most=most))


def _small(number: Item, loops: Loops) -> tuple[Item, int]:
    if isinstance(number, Fixed):
        return number, abs(number.value)
    number = loops.number(number) if isinstance(number, Tally) else number
    assert isinstance(number, Computed)
    if number.most is not None:
        return number, number.most
    return limited(limited(number, f"{number.text} < {_SMALL}"), f"{number.text} > -{_SMALL}"), _SMALL


def _subtract(loops: Loops, *operands: Item) -> Cases:
    padded = operands if len(operands) == 2 else (Fixed(0), *operands)
    return _taking(partial(_compute, "-"), (int,), (int,))(loops, *padded)


def _replace(_: Loops, text: Item, old: Item, new: Item) -> Cases:
    if not (isinstance(old, Fixed) and isinstance(new, Fixed) and old.value):
        raise Unprintable("only constants are screened as replacements")
    text, most = bounded(text)
    longest = most * max(len(new.value), 1)
    return surely(
        computed("{}.replace({}, {})", str, text, old, new, scans=2 * scan_cost(most), most=longest)
    )


def _to_string(loops: Loops, item: Item) -> Cases:
    if isinstance(item, Fixed):
        return fixed(str(item.value).lower())
    return surely(item if item.kind is str else relations.digits(item, loops))


def _to_int(_: Loops, item: Item) -> Cases:
    return measures.as_integer(item) if isinstance(item, Computed) and item.kind is str else surely(item)


def _type_of(_: Loops, item: Item) -> Cases:
    """No double is told from an integer, since the engine is sent 1.0 as 1."""
    assert item.kind is not None
    return fixed(Type(BUILT_IN_TYPES[item.kind]))


def _quantities(sign: str, _: Loops, left: Item, right: Item) -> Cases:
    return measures.compared_quantities(_written(left), sign, _written(right))


def _compare_to(_: Loops, left: Item, right: Item) -> Cases:
    return surely(computed("{}.compareTo({})", int, _written(left), _written(right), most=1))


def _compare_sets(quantifier: Callable[..., Cases], loops: Loops, whole: Item, part: Item) -> Cases:
    """Whether all items of the part are in the whole, or any is. The engine pays for both lists in any case."""
    affordable = conjoin(loops.fits(items_of(whole)), loops.fits(items_of(part)))
    return only_if(affordable, quantifier(part, lambda item: relations.among(item, whole, loops), loops))


_includes = partial(_compare_sets, relations.holds_of_all)
_intersects = partial(_compare_sets, relations.holds_of_any)


def _service_account(_: Loops, username: Item) -> Cases:
    parts = relations.split(username, Fixed(":"))

    def named(namespace: Cases, name: Cases) -> Cases:
        return surely(Members({"Namespace": lambda: namespace, "Name": lambda: name}))

    def read(is_account: Item) -> Cases:
        if not is_account.is_true:
            return fixed({"Namespace": "", "Name": ""})
        is_usual = sides(relations.related(computed("size({})", int, parts), "==", Fixed(4))).yes
        return only_if(is_usual, named(item_at(parts, Fixed(2)), item_at(parts, Fixed(3))))

    return then(relations.like(username, "system:serviceaccount:*"), read)


def _value(_: Loops, optional: Item) -> Cases:
    return UNKNOWN if unwrapped(optional) is NO_KEY else surely(unwrapped(optional))


_TEXT, _LIST, _INT, _AMOUNT = (str,), (list,), (int,), (QuantityValue,)
_ADDED = (str, int, list)

FUNCTIONS: dict[str, _Function] = {
    "==": _equals,
    "!=": lambda loops, left, right: opposite(_equals(loops, left, right)),
    **{sign: partial(_order, sign) for sign in ("<", "<=", ">", ">=")},
    "in": _is_in,
    "+": _taking(_add, _ADDED, _ADDED),
    "-": _subtract,
    **{sign: _taking(partial(_compute, sign), _INT, _INT) for sign in "*/%"},
    "dyn": lambda _, item: surely(item),
    "type": _taking(_type_of, JSON_KINDS),
    "string": _taking(_to_string, (str, int, bool)),
    "int": _taking(_to_int, (str, int)),
    "size": _taking(lambda loops, item: size_of(item, loops), (list, dict, str)),
    **{
        name: _taking(lambda _, text, part, name=name: relations.text_test(name, text, part), _TEXT, _TEXT)
        for name in ("startsWith", "endsWith", "contains")
    },
    **{
        name: _taking(lambda _, text, name=name: surely(relations.rewritten(name, text)), _TEXT)
        for name in ("lowerAscii", "upperAscii", "trim")
    },
    "matches": _taking(lambda _, text, regex: relations.matches_written(text, regex), _TEXT, _TEXT),
    "replace": _taking(_replace, _TEXT, _TEXT, _TEXT),
    "split": _taking(lambda _, text, separator: surely(relations.split(text, separator)), _TEXT, _TEXT),
    "flatten": _taking(lambda loops, items: loops.complete(loops.expanded(items_of(items), spliced)), _LIST),
    "sets.contains": _taking(_includes, _LIST, _LIST),
    "sets.intersects": _taking(_intersects, _LIST, _LIST),
    "sets.equivalent": _taking(
        lambda loops, left, right: relations.all_hold(
            [_includes(loops, left, right), _includes(loops, right, left)]
        ),
        _LIST,
        _LIST,
    ),
    "parseServiceAccount": _taking(_service_account, _TEXT),
    "optional.of": lambda _, item: surely(wrapped(item)),
    "hasValue": _taking(lambda _, optional: fixed(unwrapped(optional) is not NO_KEY), (Optional,)),
    "value": _taking(_value, (Optional,)),
    "duration": _taking(lambda _, text: measures.as_duration(text), _TEXT),
    "quantity": _taking(lambda _, text: measures.as_quantity(text), _TEXT),
    "isQuantity": _taking(lambda _, text: ((is_known(measures.as_quantity(text)), Fixed(True)),), _TEXT),
    "isGreaterThan": _taking(partial(_quantities, ">"), _AMOUNT, _AMOUNT),
    "isLessThan": _taking(partial(_quantities, "<"), _AMOUNT, _AMOUNT),
    "compareTo": _taking(_compare_to, _AMOUNT, _AMOUNT),
}
