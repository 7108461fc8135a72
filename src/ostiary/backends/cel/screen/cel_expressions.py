"""Reads a CEL expression as the engine would evaluate it."""

from collections.abc import Callable
from functools import cache, partial
from types import NoneType

from ostiary.backends.cel.screen.cel_functions import FUNCTIONS, unwrapped, wrapped
from ostiary.backends.cel.screen.engine_budget import Affordability, Operand, first_deciding
from ostiary.backends.cel.screen.formulas import ALWAYS, Formula, conjoin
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
    Sides,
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


def is_affordable(printing: RulePrinting, expression: Cel, names: Names) -> Formula:
    return _CelReader(printing, expression, names).affordability.of(_tree_of(printing, expression), names)


def _tree_of(printing: RulePrinting, expression: Cel) -> tree.Node:
    if expression.source not in printing.trees:
        printing.trees[expression.source] = expression.tree
    return printing.trees[expression.source]


class _CelReader:
    def __init__(self, printing: RulePrinting, expression: Cel, roots: Names) -> None:
        self._printing = printing
        self._loops = printing.loops
        self._expression = expression
        self._roots = roots
        self._library = combined(LANGUAGE + expression.environment.libraries)
        self.affordability = Affordability(self.value, self._loops, self._library)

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
        return only_if(self._loops.fits(whole), surely(whole))

    def _logic(self, node: tree.Operation, names: Names) -> Cases:
        is_or, operands, yielding = node.operator == "||", [], []
        for operand in node.operands:
            yes, no = sides(self.value(operand, names))
            decides, yields = (yes, no) if is_or else (no, yes)
            operands.append(Operand(decides, partial(self.affordability.of, operand, names)))
            yielding.append(yields)
            if decides == ALWAYS:
                break
        some, none = first_deciding(operands), conjoin(*yielding)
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
            if len(values) == len(items) and all(each.foldable for each in overloads):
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

        def within(item: Item) -> Names:
            values: list[Callable[[], Cases]] = [
                partial(surely, item),
                partial(self._access, "get", whole, item),
            ]
            return {**names, **dict(zip(variables, values, strict=False))}

        @cache
        def truth_at(item: Item, _depth: int) -> Sides:
            return sides(self.value(bodies[0], within(item)))

        def truth(item: Item) -> Sides:
            return truth_at(item, loops.depth)

        if node.name in ("all", "exists"):
            # One item can decide, but the engine pays for the whole list, and for the items before that one.
            affordable = loops.every(items, lambda item: self.affordability.of(bodies[0], within(item)))
            if node.name == "all":
                fails = loops.some(items, lambda item: truth(item).no)
                return decided(loops.every(items, lambda item: truth(item).yes), conjoin(fails, affordable))
            holds = loops.some(items, lambda item: truth(item).yes)
            return decided(conjoin(holds, affordable), loops.every(items, lambda item: truth(item).no))
        if node.name not in ("map", "transformList", "filter", "exists_one", "existsOne"):
            raise Unprintable(f"the macro {node.name} is not screened")
        maps = node.name in ("map", "transformList")

        def results(item: Item) -> Listed:
            kept = fixed(True) if maps and len(bodies) == 1 else decided(*truth(item))
            return chosen(
                kept,
                lambda side: (
                    single(self.value(bodies[-1], within(item)) if maps else surely(item))
                    if side.is_true
                    else EMPTY
                ),
            )

        found = loops.expanded(items, results)
        if maps or node.name == "filter":
            return loops.complete(found)
        return then(size_of(found, loops), lambda count: ordered(count, "==", Fixed(1), loops))


def _name_of(node: tree.Node) -> str:
    assert isinstance(node, tree.Name)
    return node.name
