"""Equality and order as CEL defines them: numbers compare across their types, and nothing else does."""

from ostiary.lang.cel.declarations import Budget
from ostiary.lang.cel.values import NUMBERS, Duration, Optional, Timestamp
from ostiary.model.errors import EvalError
from ostiary.model.values import Json

ORDERED = frozenset((*NUMBERS, bool, str, bytes, Timestamp, Duration))
_ITEMS_PER_UNIT = 4


def equal(budget: Budget, left: Json, right: Json) -> bool:
    kind = left.__class__  # not `type`: replay's stand-ins for lists and maps pass for them only by this
    if kind is not right.__class__:
        if kind not in NUMBERS or type(right) not in NUMBERS:
            return False
        left, right = _alike(left, right)
    elif kind is list or kind is dict:
        if len(left) != len(right):
            return False
        budget.charge(1 + len(left) // _ITEMS_PER_UNIT)
        if kind is dict and left.keys() != right.keys():
            return False
        for key in left if kind is dict else range(len(left)):
            one, other = left[key], right[key]
            if not ((one is other and type(one) is str) or equal(budget, one, other)):
                return False
        return True
    elif kind is Optional:
        return equal(budget, left.value, right.value)
    return left == right  # type: ignore[no-any-return]


def compare(left: Json, right: Json) -> int:
    """Give -1, 0 or 1."""
    kind = type(left)
    if kind in NUMBERS and type(right) in NUMBERS:
        if left != left or right != right:
            raise EvalError("NaN values cannot be ordered")
        left, right = _alike(left, right)
    elif kind is not type(right) or kind not in ORDERED:
        raise EvalError("no such overload")
    return -1 if left < right else 1 if left > right else 0


def among(budget: Budget, value: Json, items: list[Json]) -> bool:
    return value in items if type(value) is str else any(equal(budget, value, item) for item in items)


def _alike(left: Json, right: Json) -> tuple[Json, Json]:
    """Beside a double an integer is rounded to one, where Python would compare exactly."""
    return (float(left), float(right)) if type(left) is float or type(right) is float else (left, right)


def in_order(keys: list[Json]) -> list[int]:
    """Give the places of the keys, least key first."""
    kinds = set(map(type, keys))
    if not kinds <= ORDERED:
        raise EvalError("list elements must be comparable")
    if len(kinds) > 1:
        raise EvalError("list elements must have the same type")
    return sorted(range(len(keys)), key=keys.__getitem__)
