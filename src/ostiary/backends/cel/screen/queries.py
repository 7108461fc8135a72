"""Reads a JMESPath query or a template as the engine would. It mirrors `lang.jmespath.interpreter`."""

from collections.abc import Callable
from functools import cache, partial
from types import NoneType

from ostiary.analysis.chance import CHANCE_FUNCTIONS, CLOCK_FUNCTIONS
from ostiary.backends.cel.screen import relations, requests
from ostiary.backends.cel.screen.lists import (
    EMPTY,
    Listed,
    chosen,
    item_at,
    items_of,
    list_of,
    spliced,
)
from ostiary.backends.cel.screen.printing import Names, RulePrinting
from ostiary.backends.cel.screen.query_functions import FUNCTIONS, as_short_text, values_of
from ostiary.backends.cel.screen.values import (
    JSON_KINDS,
    NO_KEY,
    NULL,
    UNKNOWN,
    Cases,
    Fixed,
    Item,
    by_kind,
    constant_of,
    fixed,
    member,
    only_if,
    opposite,
    set_apart,
    sides,
    surely,
    then,
    then_all,
)
from ostiary.backends.cel.unprintable import Unprintable
from ostiary.ir.expressions import JmesPath
from ostiary.lang.jmespath import tree, values
from ostiary.lang.jmespath.functions import catalog
from ostiary.lang.jmespath.interpreter import ORDERINGS

_SIGNS = {"lt": "<", "lte": "<=", "gt": ">", "gte": ">="}


def read_query(printing: RulePrinting, query: JmesPath, names: Names, current: Item = NULL) -> Cases:
    """With null for a missing key."""
    return QueryReader(printing, query, names).lenient(query.tree, current)


class QueryReader:
    def __init__(self, printing: RulePrinting, query: JmesPath, names: Names) -> None:
        self._printing = printing
        self._loops = printing.loops
        self._query = query
        self._names = names

    def lenient(self, node: tree.Node, current: Item) -> Cases:
        return then(self.value(node, current), lambda item: surely(NULL if item is NO_KEY else item))

    def value(self, node: tree.Node, current: Item) -> Cases:
        """With NO_KEY for a missing key."""
        self._printing.step()
        try:
            return self._value(node, current)
        except Unprintable as error:
            written = (each.source for each in tree.walk(self._query.tree) if isinstance(each, tree.Variable))
            return self._printing.give_up(error.problem, next(written, ""), self._query.origin)

    def _value(self, node: tree.Node, current: Item) -> Cases:
        match node:
            case tree.Literal(value):
                return fixed(value)
            case tree.Current():
                return surely(current)
            case tree.Name(name, or_old):
                return self._name(name, or_old)
            case tree.Chain(left, right, piped=True):
                return then(self.lenient(left, current), partial(self.lenient, right))
            case tree.Chain(left, right):
                found = self.value(left, current)
                return then(found, lambda item: surely(item) if item is NO_KEY else self.value(right, item))
            case tree.Field(key):
                return then_all((by_kind(current, dict, NoneType), self.value(key, NULL)), _field)
            case tree.Variable(expression):
                return then(self.value(expression, NULL), lambda item: () if item is NO_KEY else surely(item))
            case tree.Text(parts):
                texts = (then(self.value(part, NULL), self._as_text) for part in parts)
                return then_all(texts, lambda *items: surely(relations.concatenated(*items)))
            case tree.Expand(value):
                return then(self.value(value, NULL), _unless_template)
            case tree.Forgiving(source):
                return self.lenient(source, current)
            case tree.Call(name, arguments):
                return self._call(name, arguments, current)
            case tree.Or() | tree.And() | tree.Not() | tree.Compare():
                return self._logic(node, current)
        return self._collection(node, current)

    def _name(self, name: str, or_old: bool) -> Cases:
        if name == "request.object":
            found = then(self._names["request"](), lambda request: member(request, Fixed("object")))
            return requests.subject(self._printing.shape) if or_old and constant_of(found) else found
        if name not in self._names:
            raise Unprintable(f"a match condition does not have {name}")
        return self._names[name]()

    def _as_text(self, item: Item) -> Cases:
        if isinstance(item, Fixed):
            return self._printing.folded(lambda context: values.as_text(context, item.value))
        return as_short_text(self._loops, item)

    def _is_true(self, item: Item) -> Cases:
        def test(known: Item) -> Cases:
            if isinstance(known, Fixed):
                return fixed(values.is_true(known.value))
            return fixed(True) if known.kind is int else relations.is_filled(known, self._loops)

        return then(by_kind(item, *JSON_KINDS), test)

    def _logic(self, node: tree.Or | tree.And | tree.Not | tree.Compare, current: Item) -> Cases:
        if isinstance(node, tree.Not):
            return opposite(then(self.lenient(node.operand, current), self._is_true))
        left = self.lenient(node.left, current)
        if isinstance(node, tree.Compare):
            return then_all((left, self.lenient(node.right, current)), partial(self._compare, node.operator))
        is_or = isinstance(node, tree.Or)
        right = cache(partial(self.lenient if is_or else self.value, node.right, current))

        def choose(item: Item) -> Cases:
            if is_or and item.kind in (str, list, dict) and node.right == tree.Literal(item.kind()):
                return surely(item)  # If it is false, it is that literal.
            return then(self._is_true(item), lambda side: surely(item) if side.is_true is is_or else right())

        return then(then(left, lambda item: by_kind(item, *JSON_KINDS)), choose)

    def _compare(self, operator: str, left: Item, right: Item) -> Cases:
        if operator not in ORDERINGS:
            same = relations.equals(left, right, self._loops)
            return same if operator == "eq" else opposite(same)
        if not {left.kind, right.kind} <= {int, float, None}:
            return surely(NULL)
        if isinstance(left, Fixed) and isinstance(right, Fixed):
            return fixed(ORDERINGS[operator](left.value, right.value))
        return relations.ordered_numbers(left, _SIGNS[operator], right, self._loops)

    def _call(self, name: str, arguments: tuple[tree.Node, ...], current: Item) -> Cases:
        if name in CLOCK_FUNCTIONS | CHANCE_FUNCTIONS:
            raise Unprintable("it needs the clock or chance")
        function = catalog.FUNCTIONS[name]

        def typed(position: int, node: tree.Node) -> Cases:
            kinds = [kind for kind in JSON_KINDS if kind in function.accepts(position)]
            return then(self.lenient(node, current), lambda item: by_kind(item, *kinds))

        def call(*items: Item) -> Cases:
            constants = [item.value for item in items if isinstance(item, Fixed)]
            # The default registry may change while a screen is registered.
            if len(constants) == len(items) and name != "image_normalize":
                return self._printing.folded(lambda context: function.call(context, constants))
            if name not in FUNCTIONS:
                raise Unprintable(f"the function {name} is not screened")
            fits = all(item.kind in function.accepts(position) for position, item in enumerate(items))
            return FUNCTIONS[name](self._loops, *items) if fits else UNKNOWN

        return then_all([typed(*each) for each in enumerate(arguments)], call)

    def _collection(self, node: tree.Node, current: Item) -> Cases:
        loops = self._loops
        match node:
            case tree.Index(position) if position >= 0:
                found = _if_kind(surely(current), list, lambda items: item_at(items, Fixed(position)))
                return then(found, lambda item: surely(NULL if item is NO_KEY else item))
            case tree.Values(source):
                return _if_kind(self.value(source, current), dict, partial(values_of, loops))
            case tree.Flatten(source):
                return self._each(self.value(source, current), spliced)
            case tree.Project(source, each, condition):
                return self._each(self.value(source, current), partial(self._projected, each, condition))
            case tree.ListOf(items, guarded):
                return _if_filled(
                    current, guarded, lambda: list_of([self.lenient(each, current) for each in items])
                )
            case tree.MapOf(keys, items, guarded):
                return _if_filled(current, guarded, partial(self._map, (*keys, *items), current))
        raise Unprintable(
            "slices, negative indexes, &expressions and queries made at run time are not screened"
        )

    def _each(self, source: Cases, each: Callable[[Item], Listed]) -> Cases:
        return _if_kind(
            source, list, lambda items: self._loops.complete(self._loops.expanded(items_of(items), each))
        )

    def _projected(self, each: tree.Node, condition: tree.Node | None, item: Item) -> Listed:
        def result(side: Item) -> Listed:
            if not side.is_true:
                return EMPTY
            found = then(self.lenient(each, item), partial(set_apart, NoneType))
            return chosen(found, lambda value: EMPTY if value.is_null else Listed((value,)))

        return chosen(
            then(self.lenient(condition, item), self._is_true) if condition else fixed(True), result
        )

    def _map(self, nodes: tuple[tree.Node, ...], current: Item) -> Cases:
        constants = [constant_of(self.lenient(node, current)) for node in nodes]
        if not all(constants):
            raise Unprintable("an object that is put together from the request is not screened")
        flat, half = [each[0] for each in constants], len(nodes) // 2
        return fixed(dict(zip(flat[:half], flat[half:], strict=True)))


def _field(holder: Item, key: Item) -> Cases:
    if holder.kind is not dict:
        return surely(NULL)
    return member(holder, key) if key.kind is str else UNKNOWN


def _if_kind(cases: Cases, kind: type, step: Callable[[Item], Cases]) -> Cases:
    """Null for an item of any other kind."""
    split = then(cases, partial(set_apart, kind))
    return then(split, lambda item: step(item) if item.kind is kind else surely(NULL))


def _if_filled(current: Item, guarded: bool, build: Callable[[], Cases]) -> Cases:
    if not guarded:
        return build()
    return then(set_apart(NoneType, current), lambda item: surely(NULL) if item.is_null else build())


def _unless_template(item: Item) -> Cases:
    """The engine fills in the variables of a string that the policy's author wrote."""

    def plain(text: Item) -> Cases:
        if text.kind is not str:
            return surely(text)
        return only_if(sides(relations.like(text, "*{{*")).no, surely(text))

    return then(set_apart(str, item), plain)
