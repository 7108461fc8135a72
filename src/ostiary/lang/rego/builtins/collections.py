"""Aggregates, arrays, sets and graphs."""

from collections.abc import Hashable
from functools import reduce
from typing import TypeAlias

from ostiary.lang.rego.builtins.operators import add, intersect, multiply
from ostiary.lang.rego.builtins.registry import Table
from ostiary.lang.rego.values import UNDEFINED, RegoSet, key_of, make_set, members, rank
from ostiary.lang.scope import Context
from ostiary.model.values import Json

Items: TypeAlias = list[Json] | RegoSet


def members_of_type(collection: Items, *kinds: type) -> list[Json]:
    """Raises TypeError, which makes the call undefined, if a member has another type."""
    found = members(collection)
    if any(member.__class__ not in kinds for member in found):
        raise TypeError
    return found


def _count(collection: str | Items | dict[Hashable, Json]) -> int:
    return len(collection)


def _sum(numbers: Items) -> Json:
    return reduce(add, [0, *members_of_type(numbers, int, float)])


def _product(numbers: Items) -> Json:
    return reduce(multiply, [1, *members_of_type(numbers, int, float)])


def _max(collection: Items) -> Json:
    return max(members(collection), key=rank, default=UNDEFINED)


def _min(collection: Items) -> Json:
    found = members(collection)
    if isinstance(collection, RegoSet) and len(found) > 1 and found[0] is None:
        return found[1]  # In a set, OPA takes null for "none so far".
    return min(found, key=rank, default=UNDEFINED)


def _sort(collection: Items) -> list[Json]:
    return sorted(members(collection), key=rank)


def _all(collection: Items) -> bool:
    return all(member is True for member in members(collection))


def _any(collection: Items) -> bool:
    return any(member is True for member in members(collection))


def _concat(first: list[Json], second: list[Json]) -> list[Json]:
    return first + second


def _slice(array: list[Json], start: int, stop: int) -> list[Json]:
    return array[max(start, 0) : max(stop, 0)]


def _reverse(array: list[Json]) -> list[Json]:
    return array[::-1]


def _flatten(array: list[Json]) -> list[Json]:
    return [inner for item in array for inner in (item if isinstance(item, list) else [item])]


def _intersection(sets: RegoSet) -> RegoSet:
    found = members_of_type(sets, RegoSet)
    return reduce(intersect, found) if found else RegoSet()


def _union(sets: RegoSet) -> RegoSet:
    return RegoSet({key: member for each in members_of_type(sets, RegoSet) for key, member in each.items()})


def _reachable(context: Context, graph: dict[Hashable, Json], initial: Items) -> RegoSet:
    reached = RegoSet()
    pending = list(members(initial))
    while pending:
        node = pending.pop()
        key = key_of(node)
        if key in graph and key not in reached:
            reached[key] = node
            neighbours = members(graph[key]) if isinstance(graph[key], list | RegoSet) else []
            context.charge(len(neighbours))
            pending += neighbours
    return reached


def _reachable_paths(context: Context, graph: dict[Hashable, Json], initial: Items) -> RegoSet:
    """A path ends where the graph does, or before it would repeat a node."""
    paths: list[Json] = []
    pending = [[node] for node in members(initial) if key_of(node) in graph]
    while pending:
        path = pending.pop()
        edges = graph[key_of(path[-1])]
        neighbours = members(edges) if isinstance(edges, list | RegoSet) else []
        context.charge((len(path) + 1) * (len(neighbours) + 1))
        # In OPA, a first node may follow itself.
        visited = set(map(key_of, path)) if len(path) > 1 else set()
        onward = [
            [*path, each] for each in neighbours if key_of(each) in graph and key_of(each) not in visited
        ]
        pending += onward
        paths += [path] if len(onward) < max(len(neighbours), 1) else []
    return make_set(paths)


def _as_array(collection: Items) -> list[Json]:
    return members(collection)


def _as_set(collection: Items) -> RegoSet:
    return make_set(members(collection))


CHEAP: Table = {"count": _count}
FUNCTIONS: Table = {
    "sum": _sum,
    "product": _product,
    "max": _max,
    "min": _min,
    "sort": _sort,
    "all": _all,
    "any": _any,
    "array.concat": _concat,
    "array.slice": _slice,
    "array.reverse": _reverse,
    "array.flatten": _flatten,
    "intersection": _intersection,
    "union": _union,
    "graph.reachable": _reachable,
    "graph.reachable_paths": _reachable_paths,
    "cast_array": _as_array,
    "cast_set": _as_set,
}
