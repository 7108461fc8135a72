"""The lists and sets extensions, and Kubernetes' list functions."""

from collections.abc import Callable, Iterable
from functools import cmp_to_key, reduce
from itertools import pairwise

from ostiary.lang.cel.comparison import among, compare, equal, in_order
from ostiary.lang.cel.declarations import Budget, Library, dispatch
from ostiary.lang.cel.libraries import operators
from ostiary.lang.cel.values import NUMBERS, Duration
from ostiary.model.errors import EvalError
from ostiary.model.values import Json

LIBRARY = Library()


def _paid(budget: Budget, items: list[Json]) -> list[Json]:
    budget.charge(len(items))
    return items


@LIBRARY.function("lists.range")
def count_up(budget: Budget, count: int) -> list[int]:
    budget.charge(max(count, 0))
    return list(range(count))


@LIBRARY.method("slice")
def part_of(budget: Budget, items: list[Json], start: int, end: int) -> list[Json]:
    if start < 0 or end < 0:
        raise EvalError(f"cannot slice({start}, {end}), negative indexes not supported")
    if start > end:
        raise EvalError(f"cannot slice({start}, {end}), start index must be less than or equal to end index")
    if end > len(items):
        raise EvalError(f"cannot slice({start}, {end}), list is length {len(items)}")
    return _paid(budget, items[start:end])


@LIBRARY.method("flatten")
def flatten(budget: Budget, items: list[Json], depth: int = 1) -> list[Json]:
    if depth < 0:
        raise EvalError("level must be non-negative")
    flat = []
    for item in _paid(budget, items):
        flat += flatten(budget, item, depth - 1) if depth and item.__class__ is list else [item]
    return flat


@LIBRARY.method("distinct")
def distinct(budget: Budget, items: list[Json]) -> list[Json]:
    if all(type(item) is str for item in _paid(budget, items)):
        return list(dict.fromkeys(items))
    kept: list[Json] = []
    for item in items:
        if not among(budget, item, _paid(budget, kept)):
            kept.append(item)
    return kept


@LIBRARY.method("reverse")
def reverse(budget: Budget, items: list[Json]) -> list[Json]:
    return _paid(budget, items)[::-1]


@LIBRARY.method("sort")
def sort(budget: Budget, items: list[Json]) -> list[Json]:
    return [items[place] for place in in_order(_paid(budget, items))]


@LIBRARY.method("isSorted")
def is_sorted(budget: Budget, items: list[Json]) -> bool:
    return all(compare(left, right) <= 0 for left, right in pairwise(_paid(budget, items)))


@LIBRARY.method("sum")
def total(budget: Budget, items: list[Json]) -> Json:
    if items and type(items[0]) not in (*NUMBERS, Duration):
        raise EvalError("no such overload: sum(list)")
    adders = operators.LIBRARY.functions["+"]
    return reduce(lambda left, right: dispatch("+", adders, budget, left, right), _paid(budget, items) or [0])


@LIBRARY.method("min")
def least(budget: Budget, items: list[Json]) -> Json:
    return _extreme(min, _paid(budget, items))


@LIBRARY.method("max")
def greatest(budget: Budget, items: list[Json]) -> Json:
    return _extreme(max, _paid(budget, items))


def _extreme(choose: Callable[..., Json], items: list[Json]) -> Json:
    if not items:
        raise EvalError(f"{choose.__name__} called on empty list")
    compare(items[0], items[0])  # a lone item must be of an ordered type too
    return choose(items, key=cmp_to_key(compare))


@LIBRARY.method("indexOf")
def index_of(budget: Budget, items: list[Json], value: Json) -> int:
    places: Iterable[int] = range(len(_paid(budget, items)))
    # Mutations look up each container's index. Names tell them apart long before a whole comparison does.
    if type(value) is dict and type(name := value.get("name")) is str:
        places = (at for at, item in enumerate(items) if type(item) is not dict or item.get("name") == name)
    return next((place for place in places if equal(budget, items[place], value)), -1)


@LIBRARY.method("lastIndexOf")
def last_index_of(budget: Budget, items: list[Json], value: Json) -> int:
    from_end = index_of(budget, items[::-1], value)
    return -1 if from_end < 0 else len(items) - 1 - from_end


def _membership(budget: Budget, items: list[Json]) -> Callable[[Json], bool]:
    texts = {item for item in _paid(budget, items) if type(item) is str}
    return lambda value: value in texts if type(value) is str else among(budget, value, _paid(budget, items))


@LIBRARY.function("sets.contains")
def includes(budget: Budget, whole: list[Json], part: list[Json]) -> bool:
    return all(map(_membership(budget, whole), _paid(budget, part)))


@LIBRARY.function("sets.equivalent")
def equivalent(budget: Budget, left: list[Json], right: list[Json]) -> bool:
    return includes(budget, left, right) and includes(budget, right, left)


@LIBRARY.function("sets.intersects")
def intersects(budget: Budget, left: list[Json], right: list[Json]) -> bool:
    return any(map(_membership(budget, left), _paid(budget, right)))
