"""Keeps the screen from passing a request on which the engine would use up its budget.

In CEL an operand that decides outweighs an error in an earlier one, so the screen need not know the earlier one.
But nothing outweighs the end of the budget. So the earlier one must be *affordable*: each list and string that
it goes through is within the screen's limits. Whatever the screen knows the value of is affordable already.
"""

from collections.abc import Callable, Sequence
from functools import partial
from types import NoneType
from typing import NamedTuple

from msgspec.structs import replace

from ostiary.backends.cel.screen.cel_functions import FUNCTIONS, unwrapped
from ostiary.backends.cel.screen.formulas import ALWAYS, NEVER, Formula, conjoin, disjoin
from ostiary.backends.cel.screen.lists import Listed, Loops, items_of
from ostiary.backends.cel.screen.printing import Names
from ostiary.backends.cel.screen.values import (
    JSON_KINDS,
    NO_KEY,
    Cases,
    Computed,
    Item,
    by_kind,
    constant_of,
    if_short,
    is_known,
    sides,
    surely,
    then,
    where,
)
from ostiary.lang.cel import tree
from ostiary.lang.cel.declarations import Library
from ostiary.lang.cel.macros import MACROS
from ostiary.lang.cel.values import Optional

VARIABLES = "variables"
AFFORDABLE = (
    "affordable "  # Before a binding's name, it names a value that is known where that is affordable.
)

_PLAIN_LOOPS = ("all", "exists", "exists_one", "existsOne", "filter", "map")


class Operand(NamedTuple):
    """Of `&&` or `||`, or one of a rule's conditions."""

    decides: Formula
    affordable: Callable[[], Formula]


def first_deciding(operands: Sequence[Operand]) -> Formula:
    """Where the engine surely comes to an operand that decides."""
    rest: Formula = NEVER
    for operand in reversed(operands):
        rest = (
            operand.decides
            if rest == NEVER
            else disjoin(operand.decides, conjoin(operand.affordable(), rest))
        )
    return rest


class Affordability:
    """Tells where the parts of one expression are affordable. `read` gives a part's value."""

    def __init__(self, read: Callable[[tree.Node, Names], Cases], loops: Loops, library: Library) -> None:
        self._read = read
        self._loops = loops
        self._library = library

    def of(self, node: tree.Node, names: Names) -> Formula:
        match node:
            case tree.Name():
                return _of_binding(node.name, names)
            case tree.Select() if tree.dotted_name(node.operand) == VARIABLES:
                return _of_binding(f"{VARIABLES}.{node.field}", names)
            case tree.Index() if tree.dotted_name(node.operand) == VARIABLES:
                return is_known(self._read(node, names))
            case tree.Operation():
                return self._of_operation(node, names)
            case tree.Call():
                return self._of_call(node, names)
        return self._of_all(tree.children(node), names)

    def _of_all(self, nodes: Sequence[tree.Node], names: Names) -> Formula:
        return conjoin(*(self.of(each, names) for each in nodes))

    def _of_operation(self, node: tree.Operation, names: Names) -> Formula:
        first, *rest = operands = node.operands
        if node.operator in ("&&", "||"):
            return self._in_turn(node.operator == "||", operands, names)
        if node.operator == "?:":
            return conjoin(*(self._in_turn(is_or, (first, rest[is_or]), names) for is_or in (False, True)))
        own: Formula = ALWAYS
        if node.operator == "in":
            own = self._is_small(rest[0], names, (list,))
        elif node.operator == "+":
            own = conjoin(*(self._is_small(each, names) for each in operands))
        elif node.operator in ("==", "!=") and not any(isinstance(each, tree.Literal) for each in operands):
            own = disjoin(*(self._is_small(each, names, (list, dict)) for each in operands))
        return conjoin(self._of_all(operands, names), own)

    def _in_turn(self, is_or: bool, operands: Sequence[tree.Node], names: Names) -> Formula:
        """A cheap operand that decides spares the rest. That is how a policy guards a field."""
        first, *rest = operands
        own = self.of(first, names)
        if not rest:
            return own
        decides: Formula = NEVER
        if own == ALWAYS:
            yes, no = sides(self._read(first, names))
            decides = yes if is_or else no
        return (
            ALWAYS if decides == ALWAYS else conjoin(own, disjoin(decides, self._in_turn(is_or, rest, names)))
        )

    def _of_call(self, node: tree.Call, names: Names) -> Formula:
        if node.target and node.name in _PLAIN_LOOPS and MACROS[node.name][len(node.arguments)] == 1:
            return self._of_loop(node, node.target, names)
        if node.name in (*MACROS, "bind"):
            return is_known(self._read(node, names))
        prefix = node.target and tree.dotted_name(node.target)
        name, operands = f"{prefix}.{node.name}" if prefix else node.name, node.arguments
        overloads = self._library.functions.get(name) if prefix or not node.target else None
        if not overloads:
            name, operands, overloads = (
                node.name,
                tree.children(node),
                self._library.methods.get(node.name, []),
            )
        own: Formula = ALWAYS
        if not all(each.pure for each in overloads):
            own = NEVER if self._loops.depth else ALWAYS  # A lookup's price is fixed, but adds up in a loop.
        elif any(each.contextual for each in overloads):
            if name not in FUNCTIONS:
                return is_known(self._read(node, names))
            own = conjoin(*(self._is_small(each, names) for each in operands))
        return conjoin(self._of_all(operands, names), own)

    def _of_loop(self, node: tree.Call, target: tree.Node, names: Names) -> Formula:
        variable, *bodies = node.arguments

        def turn(item: Item) -> Formula:
            return self._of_all(bodies, {**names, str(tree.dotted_name(variable)): partial(surely, item)})

        def turns(whole: Item) -> Formula:
            is_listed = whole.kind is list or (whole.kind is dict and isinstance(whole, Computed))
            return (
                self._loops.every(items_of(whole), turn) if is_listed else ALWAYS if whole.is_null else NEVER
            )

        wholes = then(self._read(target, names), lambda item: by_kind(item, list, dict, NoneType))
        return conjoin(self.of(target, names), disjoin(self._is_missing(target, names), where(wholes, turns)))

    def _is_small(self, node: tree.Node, names: Names, paid: tuple[type, ...] = (str, list, dict)) -> Formula:
        """`paid` has the kinds by whose size the engine pays."""

        def fits(item: Item) -> Formula:
            if item.kind is Optional:
                return where(by_kind(unwrapped(item), *JSON_KINDS, float), fits)
            if item.kind not in paid or not isinstance(item, Listed | Computed):
                return ALWAYS
            return self._loops.fits(item) if isinstance(item, Listed) else is_known(if_short(item))

        found = self._read(node, names)
        if constant_of(found):
            return ALWAYS
        kinds = then(found, lambda item: by_kind(item, *JSON_KINDS, float))
        return disjoin(self._is_missing(node, names), where(kinds, fits))

    def _is_missing(self, node: tree.Node, names: Names) -> Formula:
        """Where a key on the way to it is absent, so that there is nothing to go through."""
        if isinstance(node, tree.Call) and node.target and node.name not in ("or", "orValue"):
            is_method = node.name in self._library.methods or node.name in MACROS
            is_value = not isinstance(node.target, tree.Name) or node.target.name in names
            return self._is_missing(node.target, names) if is_method and is_value else NEVER
        if not isinstance(node, tree.Select | tree.Index):
            return NEVER
        holders, found = self._read(node.operand, names), self._read(replace(node, optional=True), names)
        return disjoin(
            self._is_missing(node.operand, names),
            where(holders, lambda holder: ALWAYS if holder.is_null else NEVER),
            where(found, lambda optional: ALWAYS if unwrapped(optional) is NO_KEY else NEVER),
        )


def _of_binding(name: str, names: Names) -> Formula:
    return is_known(names[AFFORDABLE + name]()) if AFFORDABLE + name in names else ALWAYS
