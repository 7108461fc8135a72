"""Reads a CEL expression as the engine would evaluate it."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from types import NoneType

from ostiary.backends.cel.screen.cel_functions import FUNCTIONS, unwrapped, wrapped
from ostiary.backends.cel.screen.formulas import ALWAYS, NEVER, Formula, conjoin, disjoin
from ostiary.backends.cel.screen.lists import (
    EMPTY,
    Listed,
    chained,
    chosen,
    item_at,
    items_of,
    list_of,
    single,
    size_of,
)
from ostiary.backends.cel.screen.printing import Names, RulePrinting
from ostiary.backends.cel.screen.relations import ordered
from ostiary.backends.cel.screen.values import (
    NO_KEY,
    UNKNOWN,
    Cases,
    Fixed,
    Item,
    Members,
    by_kind,
    constant_of,
    decided,
    fixed,
    is_known,
    member,
    only_if,
    opposite,
    sides,
    surely,
    then,
    then_all,
)
from ostiary.backends.cel.unprintable import Unprintable
from ostiary.ir.expressions import Cel
from ostiary.lang.cel import access, tree
from ostiary.lang.cel.declarations import Overload, combined, dispatch
from ostiary.lang.cel.environment import LANGUAGE, OPERATORS
from ostiary.lang.cel.macros import MACROS
from ostiary.lang.cel.values import ABSENT, Optional, map_keys


def read_cel(printing: RulePrinting, expression: Cel, names: Names) -> Cases:
    return _CelReader(printing, expression, names).value(_tree_of(printing, expression), names)


def is_costly(printing: RulePrinting, expression: Cel) -> bool:
    return _is_costly(_tree_of(printing, expression), printing.costly_names)


def _tree_of(printing: RulePrinting, expression: Cel) -> tree.Node:
    if expression.source not in printing.trees:
        printing.trees[expression.source] = expression.tree
    return printing.trees[expression.source]


def first_deciding(operands: Sequence[tuple[Formula, Formula, bool]]) -> Formula:
    """Where one operand decides. Each has where it does, where it surely does not, and whether it is costly.

    A later one outweighs an error, but not the end of the engine's budget, so a costly one must be known.
    """
    rest: Formula = NEVER
    for decides, yields, costly in reversed(operands):
        rest = disjoin(decides, conjoin(yields, rest) if costly else rest)
    return rest


def _is_costly(node: tree.Node, costly_names: set[str], loops: int = 0) -> bool:
    """Tell whether it has a loop or a search within a loop, which a large object can make the engine give up on."""
    if isinstance(node, tree.Select) and costly_names and tree.dotted_name(node) in costly_names:
        return True
    if loops and _is_search(node):
        return True
    if isinstance(node, tree.Call) and node.target is not None and node.name in MACROS:
        inner = (_is_costly(each, costly_names, 1) for each in node.arguments)
        return loops > 0 or _is_costly(node.target, costly_names) or any(inner)
    return any(_is_costly(child, costly_names, loops) for child in tree.children(node))


def _is_search(node: tree.Node) -> bool:
    if isinstance(node, tree.Operation):
        return node.operator == "in" and not isinstance(node.operands[1], tree.ListLiteral)
    return isinstance(node, tree.Call) and node.target is not None and tree.dotted_name(node.target) == "sets"


class _CelReader:
    def __init__(self, printing: RulePrinting, expression: Cel, roots: Names) -> None:
        self._printing = printing
        self._loops = printing.loops
        self._expression = expression
        self._roots = roots
        self._library = combined(LANGUAGE + expression.environment.libraries)

    def value(self, node: tree.Node, names: Names) -> Cases:
        self._printing.step()
        try:
            return self._value(node, names)
        except Unprintable as error:
            source = self._expression.source[node.start : node.end]
            return self._printing.give_up(error.problem, source, self._expression.origin)

    def _value(self, node: tree.Node, names: Names) -> Cases:
        match node:
            case tree.Literal():
                return fixed(node.value)
            case tree.Name():
                return self._name(node.name, self._roots if node.rooted else names)
            case tree.Select():
                return self._select(node, names, "optional" if node.optional else "get")
            case tree.Index():
                operands = self.value(node.operand, names), self.value(node.key, names)
                return then_all(operands, partial(self._access, "optional" if node.optional else "get"))
            case tree.Operation():
                return self._operation(node, names)
            case tree.Call():
                return self._call(node, names)
            case tree.ListLiteral() | tree.MapLiteral() if not any(each.optional for each in node.entries):
                parts = [self.value(child, names) for child in tree.children(node)]
                return list_of(parts) if isinstance(node, tree.ListLiteral) else self._map(parts)
        raise Unprintable("this kind of literal is not screened")

    def _name(self, name: str, names: Names) -> Cases:
        if name in names:
            return names[name]()
        if name in self._library.constants:
            return fixed(self._library.constants[name])
        raise Unprintable("a match condition does not have it")

    def _select(self, node: tree.Select, names: Names, mode: str) -> Cases:
        meant = access.unescape(node.field)

        def read(holder: Item) -> Cases:
            if meant == node.field:
                return self._access(mode, holder, Fixed(meant))
            # A key that is really spelt with the escapes comes first.
            is_spelt = self._access("has", holder, Fixed(node.field))
            return then(
                is_spelt, lambda so: self._access(mode, holder, Fixed(node.field if so.is_true else meant))
            )

        return then(self.value(node.operand, names), read)

    def _access(self, mode: str, holder: Item, key: Item) -> Cases:
        def give(found: Item) -> Cases:
            if mode == "has":
                return fixed(found is not NO_KEY)
            if mode == "optional" or holder.kind is Optional:
                return surely(wrapped(found))
            return UNKNOWN if found is NO_KEY else surely(found)

        return then(self._find(holder, key), give)

    def _find(self, holder: Item, key: Item) -> Cases:
        """As `access.find`, with NO_KEY for ABSENT."""
        strict = self._expression.environment.strict_presence
        if holder.kind is Optional:
            inner = unwrapped(holder)
            return surely(NO_KEY) if inner is NO_KEY else self._find(inner, key)
        if isinstance(holder, Fixed) and isinstance(key, Fixed):
            found = self._printing.folded(lambda _: access.find(holder.value, key.value, strict))
            return then(found, lambda item: surely(NO_KEY if item.kind is type(ABSENT) else item))

        def look(whole: Item) -> Cases:
            if whole.kind is NoneType and not strict:
                return surely(NO_KEY)
            if whole.kind not in (dict, list):
                return UNKNOWN
            wanted = str if whole.kind is dict else int
            read = member if whole.kind is dict else item_at
            return then(by_kind(key, wanted), lambda at: read(whole, at) if at.kind is wanted else UNKNOWN)

        return then(by_kind(holder, list if key.kind is int else dict, NoneType), look)

    def _operation(self, node: tree.Operation, names: Names) -> Cases:
        if node.operator in ("&&", "||"):
            return self._logic(node, names)
        if node.operator == "?:":
            test, *branches = node.operands
            truth = decided(*sides(self.value(test, names)))
            return then(truth, lambda side: self.value(branches[not side.is_true], names))
        operands = [self.value(each, names) for each in node.operands]
        if node.operator == "!":
            return opposite(operands[0])
        are_lists = all(item.kind is list for each in operands for _, item in each)
        if node.operator == "+" and are_lists and not all(map(constant_of, operands)):
            return self._concatenated(operands)
        return self._apply(node.operator, combined(OPERATORS).functions[node.operator], operands)

    def _concatenated(self, operands: list[Cases]) -> Cases:
        """One case, however many the lists have, so that loops over it can be shared."""
        whole = chained(chosen(each, items_of) for each in operands)
        return only_if(conjoin(*map(is_known, operands)), surely(whole))

    def _logic(self, node: tree.Operation, names: Names) -> Cases:
        is_or, operands = node.operator == "||", []
        for operand in node.operands:
            yes, no = sides(self.value(operand, names))
            decides, yields = (yes, no) if is_or else (no, yes)
            costly = operand is not node.operands[-1] and _is_costly(operand, self._printing.costly_names)
            operands.append((decides, yields, costly))
            if decides == ALWAYS:
                break
        some, none = first_deciding(operands), conjoin(*(yields for _, yields, _ in operands))
        return decided(some, none) if is_or else decided(none, some)

    def _map(self, parts: list[Cases]) -> Cases:
        constants = list(map(constant_of, parts))
        if all(constants):
            pairs = [(key[0], value[0]) for key, value in zip(constants[::2], constants[1::2], strict=True)]
            return self._printing.folded(lambda _: access.build_map(pairs))
        keys = [key[0] for key in constants[::2] if key and type(key[0]) is str]
        if len(set(keys)) < len(parts) // 2:
            raise Unprintable("only distinct, constant strings are screened as a map's keys")
        fields = {key: partial(tuple, value) for key, value in zip(keys, parts[1::2], strict=True)}
        return only_if(conjoin(*map(is_known, parts)), surely(Members(fields)))

    def _call(self, node: tree.Call, names: Names) -> Cases:
        target, name, arguments = node.target, node.name, node.arguments
        if target is None and name == "has":
            assert isinstance(arguments[0], tree.Select)
            return self._select(arguments[0], names, "has")
        prefix = "" if target is None else tree.dotted_name(target)
        if (prefix, name) == ("cel", "bind"):
            value = self.value(arguments[1], names)
            return only_if(
                is_known(value), self.value(arguments[2], {**names, _name_of(arguments[0]): lambda: value})
            )
        if target is not None and name in (*MACROS, "or", "orValue"):
            return then(self.value(target, names), partial(self._macro, node, names))
        qualified = f"{prefix}.{name}" if prefix else name
        if prefix is not None and qualified in self._library.functions:
            if prefix.partition(".")[0] in names:
                raise Unprintable("a variable has the name of a library")
            name, overloads = qualified, self._library.functions[qualified]
        else:
            overloads, arguments = self._library.methods.get(name, []), tree.children(node)
        if not overloads or not all(each.pure for each in overloads):
            raise Unprintable("it needs a lookup, the clock or chance")
        return self._apply(name, overloads, [self.value(each, names) for each in arguments])

    def _apply(self, name: str, overloads: list[Overload], operands: list[Cases]) -> Cases:
        def call(*items: Item) -> Cases:
            values = [item.value for item in items if isinstance(item, Fixed)]
            if len(values) == len(items):
                fitting = [each for each in overloads if each.takes(len(values))]
                return self._printing.folded(lambda context: dispatch(name, fitting, context, *values))
            if name not in FUNCTIONS:
                raise Unprintable(f"the function {name} is not screened")
            return FUNCTIONS[name](self._loops, *items)

        return then_all(operands, call)

    def _macro(self, node: tree.Call, names: Names, target: Item) -> Cases:
        if node.name not in ("or", "orValue", "optMap", "optFlatMap"):
            kinds = by_kind(target, list, dict)
            return then(
                kinds, lambda whole: self._loop(node, names, whole) if whole.kind in (list, dict) else ()
            )
        if target.kind is not Optional:
            return surely(target) if node.name == "orValue" else UNKNOWN
        inner = unwrapped(target)
        if node.name in ("or", "orValue"):
            if inner is NO_KEY:
                return self.value(node.arguments[0], names)
            return surely(target if node.name == "or" else inner)
        if inner is NO_KEY:
            return surely(target)
        mapped = self.value(node.arguments[1], {**names, _name_of(node.arguments[0]): partial(surely, inner)})
        return then(mapped, lambda item: surely(wrapped(item))) if node.name == "optMap" else mapped

    def _loop(self, node: tree.Call, names: Names, whole: Item) -> Cases:
        loops, items, count = self._loops, items_of(whole), MACROS[node.name][len(node.arguments)]
        variables, bodies = list(map(_name_of, node.arguments[:count])), node.arguments[count:]
        if isinstance(whole, Fixed) and whole.kind is dict:
            items = items_of(Fixed(map_keys(whole.value)))
        if count == 2 and whole.kind is not dict:
            raise Unprintable("a loop that takes a list's indexes is not screened")

        def within(body: tree.Node, item: Item) -> Cases:
            values: list[Callable[[], Cases]] = [
                partial(surely, item),
                partial(self._access, "get", whole, item),
            ]
            return self.value(body, {**names, **dict(zip(variables, values, strict=False))})

        @cache
        def truth(item: Item, _depth: int) -> tuple[Formula, Formula]:
            return sides(within(bodies[0], item))

        if node.name in ("all", "exists"):
            decisive = node.name == "all"  # the place in a pair of the side that ends the loop
            some = loops.some(items, lambda item: truth(item, loops.depth)[decisive])
            none = loops.every(items, lambda item: truth(item, loops.depth)[not decisive])
            if _is_costly(bodies[0], self._printing.costly_names):
                some = conjoin(some, loops.every(items, lambda item: disjoin(*truth(item, loops.depth))))
            return decided(none, some) if node.name == "all" else decided(some, none)
        if node.name not in ("map", "transformList", "filter", "exists_one", "existsOne"):
            raise Unprintable(f"the macro {node.name} is not screened")
        maps = node.name in ("map", "transformList")

        def results(item: Item) -> Listed:
            kept = fixed(True) if maps and len(bodies) == 1 else decided(*truth(item, loops.depth))
            return chosen(
                kept,
                lambda side: (
                    single(within(bodies[-1], item) if maps else surely(item)) if side.is_true else EMPTY
                ),
            )

        found = loops.expanded(items, results)
        if maps or node.name == "filter":
            return loops.complete(found)
        return then(size_of(found, loops), lambda count: ordered(count, "==", Fixed(1), loops))


def _name_of(node: tree.Node) -> str:
    assert isinstance(node, tree.Name)
    return node.name
