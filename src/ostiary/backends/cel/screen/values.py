"""What an expression may give, as cases: where a case's guard holds, the engine surely gets its item.

No two guards hold at once. Where none does, the engine may get anything or an error, so an error needs no
code here, and neither does a part that cannot be printed. Each guard is total, and an item's text is no error
where its guard holds.
"""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from types import NoneType
from typing import Final, NamedTuple, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from ostiary.backends.cel.screen.formulas import ALWAYS, NEVER, Formula, Test, conjoin, disjoin
from ostiary.backends.cel.screen.limits import MOST_EXACT, MOST_PARTS, MOST_RULE_CHARACTERS, TooLarge
from ostiary.backends.cel.screen.shapes import ITEM, KEY, RequestShape
from ostiary.backends.cel.text.code import literal
from ostiary.backends.cel.unprintable import Unprintable
from ostiary.model.values import Json

_IDENTIFIER = re.compile(r"(?!(?:in|true|false|null)$)[A-Za-z][A-Za-z0-9]*")
_TYPE_NAMES: dict[type, str] = {str: "string", int: "int", float: "double", list: "list", dict: "map"}
_MOST_CASES = 200
_OTHER_CHARACTERS = 512  # of a string that is in no object
_ENTRIES = 128  # of a list or a map that is searched or compared


class Item(Struct, frozen=True, eq=False):
    """One case's value."""

    @property
    def kind(self) -> type | None:
        """The class that the engine's value has, or None for any."""
        return None

    @property
    def is_null(self) -> bool:
        return self.kind is NoneType

    @property
    def is_true(self) -> bool:
        return isinstance(self, Fixed) and self.value is True


class Fixed(Item, frozen=True, eq=False):
    """The same for every request, and so in reach of the engine's own functions."""

    value: Json

    @property
    def kind(self) -> type | None:
        return type(self.value)


class Computed(Item, frozen=True, eq=True):
    """What the API server gets from `text`, which binds as tightly as a name does."""

    text: str
    of_kind: type | None = None
    shape: RequestShape | None = None  # with `path`, for a part of the object or the old object
    path: tuple[str, ...] = ()
    needs: tuple[Test, ...] | None = None  # for the text to be no error; None if tests cannot say it
    limits: tuple[str, ...] = ()  # CEL that must be true before the text is evaluated at all
    scans: int = 0  # the most that the text costs to go through strings and lists
    most: int | None = None  # of its size, or of an integer's magnitude
    item_kind: type | None = None  # for a list that is in no object
    key_of: str = ""  # the text of the map that it is a key of

    @property
    def kind(self) -> type | None:
        return self.of_kind


class Members(Item, frozen=True, eq=False):
    """An object that is read only by its keys. Unless `complete`, it may have others."""

    fields: "Mapping[str, Callable[[], Cases]]"
    complete: bool = True

    @property
    def kind(self) -> type | None:
        return dict


Cases: TypeAlias = tuple[tuple[Formula, Item], ...]


class Sides(NamedTuple):
    """Where a value is surely true, and where it is surely false. Elsewhere it may be anything."""

    yes: Formula
    no: Formula


UNKNOWN: Cases = ()
NO_KEY: Final = Fixed(...)  # what is found under a key that is not there
NULL, YES, NO = Fixed(None), Fixed(True), Fixed(False)
NUMBERS = (int, float)
# Without floats: the engine is sent 1.0 as 1, so a double in the API server may be of either type there.
JSON_KINDS = (str, int, bool, NoneType, list, dict)


def surely(item: Item) -> Cases:
    """The one case that always holds."""
    return ((ALWAYS, item),)


def fixed(value: Json) -> Cases:
    return surely(Fixed(value))


def constant_of(cases: Cases) -> list[Json]:
    """A list of the value, if that is the same for every request, and else an empty one."""
    return [item.value for guard, item in cases if guard == ALWAYS and isinstance(item, Fixed)]


def only_if(guard: Formula, cases: Cases) -> Cases:
    return UNKNOWN if guard == NEVER else tuple((conjoin(guard, inner), item) for inner, item in cases)


def then(cases: Cases, step: Callable[[Item], Cases]) -> Cases:
    """Go on from each case. Those that come to the same item become one."""
    if len(cases) == 1 and cases[0][0] is ALWAYS:
        return step(cases[0][1])
    found: dict[object, tuple[Item, list[Formula]]] = {}
    for guard, item in cases:
        for inner, result in step(item):
            found.setdefault(_identity(result), (result, []))[1].append(
                guard if inner is ALWAYS else conjoin(guard, inner)
            )
    if len(found) > _MOST_CASES:
        raise TooLarge
    return tuple((disjoin(*guards), item) for item, guards in found.values())


def then_all(operands: Iterable[Cases], step: Callable[..., Cases]) -> Cases:
    """Go on from each combination of the operands' cases."""

    def from_here(rest: list[Cases], items: tuple[Item, ...]) -> Cases:
        return then(rest[0], lambda item: from_here(rest[1:], (*items, item))) if rest else step(*items)

    listed = list(operands)
    if math.prod(map(len, listed)) > _MOST_CASES:
        raise TooLarge
    return from_here(listed, ())


def _identity(item: Item) -> object:
    if isinstance(item, Fixed) and item is not NO_KEY:
        return (item.kind, item.value) if item.kind in (str, int, bool, NoneType) else id(item.value)
    return item


def where(cases: Cases, test: Callable[[Item], Formula]) -> Formula:
    """The value is known, and passes the test."""
    return disjoin(*(conjoin(guard, test(item)) for guard, item in cases))


def is_known(cases: Cases) -> Formula:
    """Where one of the cases holds, and so the engine gets no error."""
    return disjoin(*(guard for guard, _ in cases))


def decided(yes: Formula, no: Formula) -> Cases:
    """A boolean, from its sides."""
    return tuple(case for case in ((yes, YES), (no, NO)) if case[0] != NEVER)


def sides(cases: Cases) -> Sides:
    found: dict[bool, list[Formula]] = {True: [], False: []}
    for guard, item in cases:
        for inner, side in by_kind(item, bool):
            if isinstance(side, Fixed) and isinstance(side.value, bool):
                found[side.value].append(guard if inner is ALWAYS else conjoin(guard, inner))
    return Sides(disjoin(*found[True]), disjoin(*found[False]))


def opposite(cases: Cases) -> Cases:
    yes, no = sides(cases)
    return decided(no, yes)


def text_of(item: Item) -> str:
    if isinstance(item, Computed):
        return item.text
    if isinstance(item, Fixed) and _is_json(item.value):
        return literal(item.value).text
    raise Unprintable("the API server cannot be given this value")


def _is_json(value: Json) -> bool:
    parts = [value]
    for part in parts:
        if len(parts) > MOST_PARTS:
            raise TooLarge
        if type(part) is list or (type(part) is dict and all(type(key) is str for key in part)):
            parts += part.values() if isinstance(part, dict) else part
        elif type(part) in (int, float):
            if not abs(part) < MOST_EXACT:
                return False
        elif type(part) not in (str, bool, NoneType):
            return False
    return True


def computed(template: str, kind: type, *operands: Item, scans: int = 0, most: int | None = None) -> Computed:
    """Fill each `{}` with an operand, once. `scans` is what the operation itself goes through."""
    texts, limits, inner = _gathered(operands)
    return Computed(template.format(*texts), kind, limits=limits, scans=scans + inner, most=most)


def by_test(template: str, contrary: str, *operands: Item, scans: int = 0) -> Cases:
    """True or false, by a test and its negation."""
    return decided(*both_ways(template, contrary, *operands, scans=scans))


def both_ways(template: str, contrary: str, *operands: Item, scans: int = 0) -> Sides:
    """Fill in a test and its negation. Past the operands' limits neither holds."""
    texts, limits, inner = _gathered(operands)
    yes, no, scans = template.format(*texts), contrary.format(*texts), scans + inner
    if not limits:
        return Sides(Test(yes, no, scans), Test(no, yes, scans))
    first = " && ".join(limits)
    return Sides(Test(f"{first} && {yes}", "", scans), Test(f"{first} && {no}", "", scans))


def _gathered(operands: tuple[Item, ...]) -> tuple[list[str], tuple[str, ...], int]:
    """The operands' texts, limits and scans."""
    limits: tuple[str, ...] = ()
    scans = 0
    for each in operands:
        if isinstance(each, Computed):
            limits += each.limits
            scans += each.scans
    texts = list(map(text_of, operands))
    if sum(map(len, texts)) > MOST_RULE_CHARACTERS:
        raise TooLarge
    return texts, limits and tuple(dict.fromkeys(limits)), scans


def limited(item: Computed, limit: str, scans: int = 0) -> Computed:
    """The item, to be used only where the limit holds. That is CEL with its text in it once."""
    return replace(item, limits=(*item.limits, limit), scans=2 * item.scans + scans, needs=None)


def bounded(item: Item) -> tuple[Item, int]:
    """A string, a list or a map that may be gone through, and the greatest size that it then has."""
    if isinstance(item, Fixed):
        return item, len(item.value)
    if not isinstance(item, Computed):
        raise Unprintable("the API server cannot be given this value")
    if item.most is not None:
        return item, item.most
    most = item.shape.most_characters(item.path) if item.shape else _OTHER_CHARACTERS
    most = most if item.kind is str else min(most, _ENTRIES)
    return replace(limited(item, f"size({item.text}) <= {most}"), most=most), most


def within_limits(item: Computed) -> Cases:
    """The item, where its limits hold. It is for one whose limits keep the engine from an error too."""
    return ((Test(" && ".join(item.limits), "", item.scans), item),) if item.limits else surely(item)


def if_short(item: Item) -> Cases:
    """A string, a list or a map, where it is no larger than may be gone through."""
    short, _ = bounded(item)
    return within_limits(short) if isinstance(short, Computed) else surely(short)


def by_kind(item: Item, *kinds: type) -> Cases:
    """For an item of unknown type, a case for each of these kinds. A boolean becomes true or false."""
    if not isinstance(item, Computed) or not (item.kind is None or (item.kind is bool and bool in kinds)):
        return surely(item)
    if item.kind is bool:
        return by_test("{}", "!{}", item)
    cases: list[tuple[Formula, Item]] = []
    for kind in kinds:
        if kind in _TYPE_NAMES:
            name = _TYPE_NAMES[kind]
            guard = both_ways(f"type({{}}) == {name}", f"type({{}}) != {name}", item).yes
            cases.append((guard, replace(item, of_kind=kind, needs=_needing(item, guard))))
        else:
            values = (YES, NO) if kind is bool else (NULL,)
            cases += ((both_ways("{} == {}", "{} != {}", item, value).yes, value) for value in values)
    return tuple(cases)


def set_apart(kind: type, item: Item) -> Cases:
    """For an item of unknown type, a case for this kind, and one with the same item for all others."""
    if not isinstance(item, Computed) or item.kind is not None:
        return surely(item)
    test = "{} == null" if kind is NoneType else f"type({{}}) == {_TYPE_NAMES[kind]}"
    return (*by_kind(item, kind), (both_ways(test, test.replace("==", "!="), item).no, item))


def _needing(item: Computed, test: Formula) -> tuple[Test, ...] | None:
    return (
        (*item.needs, test) if item.needs is not None and isinstance(test, Test) and test.contrary else None
    )


def member(holder: Item, key: Item) -> Cases:
    """What an object has under a string, or NO_KEY."""
    if isinstance(holder, Computed):
        return _computed_member(holder, key)
    if isinstance(holder, Fixed):
        if isinstance(key, Fixed):
            return fixed(holder.value[key.value]) if key.value in holder.value else surely(NO_KEY)
        names = [name for name in holder.value if isinstance(name, str)]
        named = tuple(
            (both_ways("{} == {}", "{} != {}", key, Fixed(name)).yes, Fixed(name)) for name in names
        )
        unnamed = both_ways("{} in {}", "!({} in {})", key, Fixed(names), scans=len(names)).no
        return (*then(named, lambda name: member(holder, name)), (unnamed, NO_KEY))
    if isinstance(holder, Members) and isinstance(key, Fixed):
        if key.value in holder.fields:
            return holder.fields[key.value]()
        if holder.complete:
            return surely(NO_KEY)
    raise Unprintable("the API server does not show this to a match condition")


def _computed_member(holder: Computed, key: Item) -> Cases:
    name = key.value if isinstance(key, Fixed) and key.value != KEY else ITEM
    if _IDENTIFIER.fullmatch(name):
        read = computed(f"{{}}.{name}", dict, holder)
        has, lacks = both_ways("has({})", "!has({})", read)
    else:
        read = computed("{}[{}]", dict, holder, key)
        has, lacks = both_ways("{} in {}", "!({} in {})", key, holder)
    read = replace(read, needs=holder.needs if isinstance(key, Fixed) else None)
    present = holder.shape is not None and holder.shape.at((*holder.path, name)).present
    if present or (isinstance(key, Computed) and key.key_of == holder.text):
        return part_of(holder, read, name)
    return (*only_if(has, part_of(holder, replace(read, needs=_needing(read, has)), name)), (lacks, NO_KEY))


def part_of(holder: Computed, read: Computed, step: str) -> Cases:
    """Give what is read from a list or an object the type that the schema has for it."""
    if holder.shape is None:
        return surely(replace(read, of_kind=holder.item_kind, most=holder.most))
    path = (*holder.path, step)
    kind, _, nullable = holder.shape.at(path)
    read = replace(read, of_kind=kind, shape=holder.shape, path=path)
    if kind is None or not nullable:
        return surely(read)
    filled, empty = both_ways("{} != null", "{} == null", read)
    return (filled, replace(read, needs=_needing(read, filled))), (empty, NULL)
