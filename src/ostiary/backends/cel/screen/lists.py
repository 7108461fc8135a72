"""Lists that are never built: a question about the items becomes loops over the object's own lists."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from ostiary.backends.cel.screen.formulas import (
    ALWAYS,
    NEVER,
    Formula,
    LoopRange,
    Quantified,
    conjoin,
    disjoin,
)
from ostiary.backends.cel.screen.limits import MOST_CHARACTERS, MOST_PARTS, TooLarge, most_items
from ostiary.backends.cel.screen.shapes import ITEM, KEY
from ostiary.backends.cel.screen.simplifying import simplify
from ostiary.backends.cel.screen.values import (
    NO_KEY,
    Cases,
    Computed,
    Fixed,
    Item,
    both_ways,
    computed,
    constant_of,
    fixed,
    is_known,
    only_if,
    part_of,
    set_apart,
    surely,
)
from ostiary.backends.cel.screen.writing import CostedText, step_cost, write
from ostiary.backends.cel.unprintable import Unprintable

ItemTest: TypeAlias = Callable[[Item], Formula]

_NAMES = "abcdefgh"  # of loop variables, by depth, so that the loops of different rules can be merged
_COLLECTING_COST = 30  # of each turn of `map`, which makes a list of one and appends it
_MOST_TURNS = 20_000


class _Each(Struct, frozen=True, eq=False):
    """The lists that `body` gives for the items of a list, or the keys of a map."""

    source: Computed
    body: "Callable[[Computed], Listed]"


class _Either(Struct, frozen=True, eq=False):
    """The list of the case whose guard holds."""

    cases: "tuple[tuple[Formula, Listed], ...]"


class Listed(Item, frozen=True, eq=False):
    """Single items and runs of them, in order."""

    parts: tuple[Item | _Each | _Either, ...] = ()
    elements: tuple[Cases, ...] | None = None  # if it was written out, item by item

    @property
    def kind(self) -> type | None:
        return list


class Tally(Item, frozen=True, eq=False):
    """The size of a list whose items are all known."""

    items: Listed
    depth: int  # of the loops by whose limits they are known

    @property
    def kind(self) -> type | None:
        return int


EMPTY = Listed()


def items_of(item: Item) -> Listed:
    """A list's items, or a map's keys."""
    if isinstance(item, Listed):
        return item
    if isinstance(item, Fixed):
        return Listed(tuple(map(Fixed, item.value)))
    if not isinstance(item, Computed):
        raise Unprintable("the keys of this object cannot be listed")

    def one(variable: Computed) -> Listed:
        if item.kind is dict:
            return single(part_of(replace(item, item_kind=str), replace(variable, key_of=item.text), KEY))
        return single(part_of(item, variable, ITEM))

    return Listed((_Each(item, one),))


def chosen(cases: Cases, items: Callable[[Item], Listed]) -> Listed:
    """The list that `items` gives for the value, whichever case it is."""
    if len(cases) == 1 and cases[0][0] is ALWAYS:
        return items(cases[0][1])
    return Listed((_Either(tuple((guard, items(item)) for guard, item in cases)),))


def single(cases: Cases) -> Listed:
    return chosen(cases, lambda item: Listed((item,)))


def chained(lists: Iterable[Listed]) -> Listed:
    parts = tuple(part for each in lists for part in each.parts)
    if len(parts) > MOST_PARTS:
        raise TooLarge
    return Listed(parts)


def list_of(elements: Sequence[Cases]) -> Cases:
    constants = list(map(constant_of, elements))
    if all(constants):
        return fixed([each[0] for each in constants])
    whole = Listed(chained(map(single, elements)).parts, tuple(elements))
    return only_if(conjoin(*map(is_known, elements)), surely(whole))


def spliced(item: Item) -> Listed:
    """The items of a list, or else just this one."""
    return chosen(
        set_apart(list, item), lambda each: items_of(each) if each.kind is list else Listed((each,))
    )


def item_at(items: Item, position: Item) -> Cases:
    """Or NO_KEY, past the end."""
    if isinstance(items, Listed) and items.elements and isinstance(position, Fixed) and position.value >= 0:
        return items.elements[position.value] if position.value < len(items.elements) else surely(NO_KEY)
    if not (isinstance(position, Fixed) and position.value >= 0 and isinstance(items, Computed | Fixed)):
        raise Unprintable("only a constant index into one of the object's lists is screened")
    if isinstance(items, Fixed):
        return surely(Fixed(items.value[position.value]) if position.value < len(items.value) else NO_KEY)
    inside, outside = both_ways("size({}) > {}", "size({}) <= {}", items, position)
    return (
        *only_if(inside, part_of(items, computed("{}[{}]", list, items, position), ITEM)),
        (outside, NO_KEY),
    )


class Loops:
    """Asks about lists. It knows how many loops are open, which gives the next one its name and its limit."""

    def __init__(self, divisor: int = 1) -> None:
        self.depth = 0
        self._divisor = divisor
        self._turns = _MOST_TURNS

    @contextmanager
    def at_depth(self, depth: int) -> Iterator[None]:
        outer, self.depth = self.depth, depth
        try:
            yield
        finally:
            self.depth = outer

    def expanded(self, items: Listed, each: Callable[[Item], Listed]) -> Listed:
        """Put a list in the place of each item."""

        def expand(part: Item | _Each | _Either) -> Listed:
            self._take_turn()
            if isinstance(part, _Either):
                cases = tuple((guard, self.expanded(inner, each)) for guard, inner in part.cases)
                return Listed((_Either(cases),))
            if isinstance(part, Item):
                return each(part)
            bodies: dict[Computed, Listed] = {}

            def body(variable: Computed) -> Listed:
                if variable not in bodies:
                    bodies[variable] = self.expanded(part.body(variable), each)
                return bodies[variable]

            return Listed((_Each(part.source, body),))

        return chained(map(expand, items.parts))

    def every(self, items: Listed, test: ItemTest) -> Formula:
        """All the items are known, and pass."""
        return conjoin(*(self._quantified(True, part, test) for part in items.parts))

    def some(self, items: Listed, test: ItemTest) -> Formula:
        """One item is known to pass, whatever the others are."""
        return disjoin(*(self._quantified(False, part, test) for part in items.parts))

    def fits(self, items: Listed) -> Formula:
        """All the items are known, and they are no more than a loop may take."""
        return self.every(items, lambda _: ALWAYS)

    def complete(self, items: Listed) -> Cases:
        """The list, where none of its items is an error."""
        constants = [part.value for part in items.parts if isinstance(part, Fixed)]
        if len(constants) == len(items.parts):
            return fixed(constants)
        known = self.fits(items)
        return () if known == NEVER else ((known, items),)

    def emptiness(self, items: Listed) -> tuple[Formula, Formula]:
        """Where it is surely empty, and where it surely is not."""
        return self.every(items, lambda _: NEVER), self.some(items, lambda _: ALWAYS)

    def number(self, tally: Tally) -> Computed:
        with self.at_depth(tally.depth):
            text, cost = self._count(tally.items)
        return Computed(f"({text})", int, scans=cost, most=2**31)

    def _take_turn(self) -> None:
        self._turns -= 1
        if self._turns < 0 or self.depth >= len(_NAMES):
            raise TooLarge

    def _quantified(self, every: bool, part: Item | _Each | _Either, test: ItemTest) -> Formula:
        self._take_turn()
        ask = self.every if every else self.some
        if isinstance(part, _Either):
            return disjoin(*(conjoin(guard, ask(inner, test)) for guard, inner in part.cases))
        if isinstance(part, Item):
            return test(part)
        source, (variable, most) = part.source, self._next_loop(part)
        with self.at_depth(self.depth + 1):
            body = ask(part.body(variable), test)
        joinable = source.needs is not None and source.kind is list
        over = LoopRange(source.text, source.needs or (), joinable, source.limits, source.scans)
        return Quantified(every, (over,), variable.text, most, body) if every or body != NEVER else NEVER

    def _next_loop(self, part: _Each) -> tuple[Computed, int]:
        field = "".join(part.source.path[-1:])
        return Computed(_NAMES[self.depth], needs=()), most_items(
            field, part.source.kind is dict, self.depth, self._divisor
        )

    def _count(self, items: Listed) -> CostedText:
        counts = [self._count_part(part) for part in items.parts] or [CostedText("0", 0)]
        text = " + ".join(each.text for each in counts)
        if len(text) > MOST_CHARACTERS or len(counts) > 20:
            raise TooLarge
        return CostedText(text, sum(each.cost for each in counts) + len(counts))

    def _count_part(self, part: Item | _Each | _Either) -> CostedText:
        """Past a limit it gives 0, but there the list is not complete."""
        self._take_turn()
        if isinstance(part, Item):
            return CostedText("1", 0)
        if isinstance(part, _Either):
            text, cost = "0", 0
            for guard, inner in reversed(part.cases):
                if inner.parts:
                    test, count = write(simplify(guard)), self._count(inner)
                    text, cost = f"({test.text} ? {count.text} : {text})", cost + test.cost + count.cost
            return CostedText(text, cost)
        source, (variable, most) = part.source, self._next_loop(part)
        with self.at_depth(self.depth + 1):
            each = self._count(part.body(variable))
        fits = " && ".join((*source.limits, f"size({source.text}) <= {most}"))
        head = f"({fits} ? {source.text}.map({variable.text}, "
        cost = step_cost(head) + 2 * source.scans + most * (_COLLECTING_COST + each.cost)
        return CostedText(f"{head}{each.text}).sum() : 0)", cost)


def size_of(item: Item, loops: Loops) -> Cases:
    """Of a string, a list or a map."""
    if isinstance(item, Fixed):
        return surely(Fixed(len(item.value)))
    if isinstance(item, Computed):
        return surely(
            replace(item, text=f"size({item.text})", of_kind=int, shape=None, needs=None, most=2**31)
        )
    items = items_of(item)
    return only_if(is_known(loops.complete(items)), surely(Tally(items, loops.depth)))
