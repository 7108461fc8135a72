"""Expands the macros that bind names: loops, `cel.bind`, `optMap` and `optFlatMap`."""

from collections.abc import Callable, Sequence

from ostiary.lang.cel import terms, tree
from ostiary.lang.cel.access import build_map
from ostiary.lang.cel.aggregates import list_of
from ostiary.lang.cel.builder import Builder, constant
from ostiary.lang.cel.comparison import in_order
from ostiary.lang.cel.libraries import optionals
from ostiary.lang.cel.reductions import Misplaced
from ostiary.lang.cel.terms import Term
from ostiary.lang.cel.tree import Node
from ostiary.lang.cel.values import NONE, Optional, map_keys
from ostiary.model.errors import EvalError
from ostiary.model.values import Json

# For each number of arguments, how many of them are variables.
MACROS = {
    **{name: {2: 1, 3: 2} for name in ("all", "exists", "exists_one", "existsOne")},
    **{name: {3: 2, 4: 2} for name in ("transformList", "transformMap", "transformMapEntry")},
    **{name: {2: 1} for name in ("filter", "sortBy", "optMap", "optFlatMap")},
    "map": {2: 1, 3: 1},
}
# Paying costs more than a short loop does, and short loops can multiply only by nesting deeper.
_FREE_TURNS = (32, 8)
_TERMS_PER_UNIT = 4


class Macros:
    """Tracks the names that are bound while `check` turns a macro's arguments into terms."""

    def __init__(self, build: Builder, check: Callable[[Node], Term]) -> None:
        self.visible: dict[str, tuple[int, type | None]] = {}  # each name's slot and kind
        self._build = build
        self._check = check
        self._slots = 0
        self._loops = 0

    def local(self, node: tree.Name) -> Term | None:
        found = self.visible.get(node.name)
        return None if found is None else _local(node, *found)

    def present(self, node: Node, value: Term) -> Term:
        return self._build.helper(node, optionals.of, value)

    def expand(self, node: tree.Call, target: Node) -> Term | None:
        """Give None for a call that is not a macro."""
        if node.name == "bind" and tree.dotted_name(target) == "cel":
            if len(node.arguments) != 3:
                raise Misplaced("cel.bind takes a name, its value and an expression", node.mark)
            return self._bind(node, self._check(node.arguments[1]))
        shapes = MACROS.get(node.name)
        if shapes is None:
            return None
        if len(node.arguments) not in shapes:
            wanted = " or ".join(map(str, shapes))
            raise Misplaced(f"{node.name} takes {wanted} arguments, not {len(node.arguments)}", node.mark)
        if node.name in ("optMap", "optFlatMap"):
            return self._map_optional(node, self._build.expect(self._check(target), Optional))
        return self._loop(
            node, self._build.expect(self._check(target), list, dict), shapes[len(node.arguments)]
        )

    def _declare(self, names: Sequence[Node], kind: type | None = None) -> tuple[int, ...]:
        """Make names visible, in a new table, so that the caller can put the outer one back."""
        declared: dict[str, tuple[int, type | None]] = {}
        for name in names:
            if not isinstance(name, tree.Name) or name.rooted:
                raise Misplaced("expected the name of a new variable", name.start)
            if name.name in declared:
                raise Misplaced(f"duplicate variable name: {name.name}", name.start)
            self._slots += 1
            declared[name.name] = (self._slots, kind)
        self.visible = self.visible | declared
        return tuple(slot for slot, _ in declared.values())

    def _bind(self, node: tree.Call, value: Term) -> Term:
        outer = self.visible
        (slot,) = self._declare(node.arguments[:1], value.kind)
        body = self._check(node.arguments[-1])
        self.visible = outer
        return terms.Bind(node, body.kind, (value, body), slot)

    def _map_optional(self, node: tree.Call, source: Term) -> Term:
        build = self._build
        self._slots += 1
        slot = self._slots
        held = _local(source.node, slot, source.kind)
        mapped = self._bind(node, build.helper(node, optionals.value_of, held))
        mapped = self.present(node, mapped) if node.name == "optMap" else build.expect(mapped, Optional)
        choice = (build.helper(node, optionals.has_value, held), mapped, constant(node, NONE))
        return terms.Bind(node, mapped.kind, (source, terms.Conditional(node, mapped.kind, choice)), slot)

    def _loop(self, node: tree.Call, container: Term, variables: int) -> Term:
        build, outer = self._build, self.visible
        slots = self._declare(node.arguments[:variables])
        self._loops += 1
        *tests, body = map(self._check, node.arguments[variables:])
        self._loops -= 1
        self.visible = outer
        cost = 1 + sum(part.size for part in (*tests, body)) // _TERMS_PER_UNIT
        free = _FREE_TURNS[self._loops] if self._loops < len(_FREE_TURNS) else 0
        if node.name in ("all", "exists"):
            parts = (container, build.expect(body, bool))
            return terms.Quantifier(node, bool, parts, slots, cost, free, node.name == "exists")
        first = _local(node.arguments[0], slots[0], None)
        if node.name in ("filter", "exists_one", "existsOne"):
            tests, body = [body], first
        elif node.name in ("sortBy", "transformMap"):
            body = build.helper(node, list_of, first, body)
        test = build.expect(tests[0], bool) if tests else constant(node, True)
        collected = terms.Collect(node, list, (container, test, body), slots, cost, free)
        finish = _FINISHERS.get(node.name)
        return collected if finish is None else build.helper(node, finish, collected)


def _local(node: Node, slot: int, kind: type | None) -> Term:
    return terms.Local(node, kind, (), slot, path=slot)


def _is_one(items: list[Json]) -> bool:
    return len(items) == 1


def _sorted_by_keys(pairs: list[Json]) -> list[Json]:
    keys = [key for _, key in pairs]
    return [pairs[place][0] for place in in_order(keys)]


def _map_of_pairs(pairs: list[Json]) -> dict[Json, Json]:
    return build_map(pairs)


def _merged(maps: list[Json]) -> dict[Json, Json]:
    if any(each.__class__ is not dict for each in maps):
        raise EvalError("no such overload: transformMapEntry needs a map for each item")
    return build_map(pair for each in maps for pair in zip(map_keys(each), each.values(), strict=True))


_FINISHERS: dict[str, Callable[[list[Json]], Json]] = {
    "exists_one": _is_one,
    "existsOne": _is_one,
    "sortBy": _sorted_by_keys,
    "transformMap": _map_of_pairs,
    "transformMapEntry": _merged,
}
