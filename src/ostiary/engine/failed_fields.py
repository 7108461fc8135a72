"""Names the fields that made a rule deny, with their values where those are no secret.

Only a denial pays for this, and only so much. Nothing here can change a verdict.
"""

from functools import reduce
from itertools import islice

import orjson

from ostiary.backends.python.checks.culprits import culprits_of
from ostiary.engine.active_rule import ActiveRule
from ostiary.ir.checks import Check
from ostiary.lang.scope import Scope
from ostiary.model.errors import BudgetExceeded
from ostiary.model.lookups import FactNeeded
from ostiary.model.places import MAX_PLACES, FieldPath, Locator, path_text, step
from ostiary.model.request import Request
from ostiary.model.result import FailedField
from ostiary.model.secret_fields import may_be_secret
from ostiary.model.values import Json

_MAX_CHECKS = 10  # of one request
_BUDGET = 5000  # for each of them
_MAX_FIELDS = 3
_MAX_CHOICES = 3  # Where more fields than this are missing, any would do, and their parent is named.
_MAX_LENGTH = 300  # of a path, and of a value
_MAX_LISTED = 10
_NOUNS: dict[str | int, str] = {
    "containers": "container",
    "initContainers": "init container",
    "ephemeralContainers": "ephemeral container",
    "volumes": "volume",
}
_SEARCHES = "searches for failed fields"


def failed_fields(active: ActiveRule, check: Check, scope: Scope, value: Json) -> tuple[FailedField, ...]:
    """`value` is what the check's test gave."""
    context = scope.context
    locator, searches = context.memo.get(_SEARCHES) or (Locator(context.request.subject), 0)
    if searches >= _MAX_CHECKS:
        return ()
    context.memo[_SEARCHES] = locator, searches + 1
    budget, context.budget = context.budget, _BUDGET
    try:
        places = islice(culprits_of(check, active.rule.bindings, scope, value), MAX_PLACES)
        paths = [path for path in map(locator.find, places) if path]
        return _most_telling(paths, context.request, active.policy.text)
    except (Exception, BudgetExceeded, FactNeeded):
        return ()
    finally:
        context.budget = budget


def _most_telling(paths: list[FieldPath], request: Request, policy_text: str) -> tuple[FailedField, ...]:
    deepest = _deepest(paths)
    if len(deepest) > _MAX_CHOICES:
        missing = [path[:-1] for path in deepest if reduce(step, path, request.subject) is None]
        crowded = {parent for parent in missing if missing.count(parent) > _MAX_CHOICES}
        deepest = _deepest([path[:-1] if path[:-1] in crowded else path for path in deepest])
    fields = [_described(path, request, policy_text) for path in deepest[:_MAX_FIELDS]]
    return tuple(filter(None, fields))


def _deepest(paths: list[FieldPath]) -> list[FieldPath]:
    """Leave out a path that leads to another, and the name of an item in which there is another."""
    kept: list[FieldPath] = []
    for path in sorted(dict.fromkeys(paths), key=_specificity, reverse=True):
        stem = path[: _specificity(path) // 2]
        for other in kept:
            if other[: len(stem)] == stem:
                break
        else:
            kept.append(path)
    return sorted(kept, key=paths.index)


def _specificity(path: FieldPath) -> int:
    """Twice the length. An item's name stands for the item, and outranks it."""
    is_name = len(path) > 1 and path[-1] == "name" and type(path[-2]) is int
    return 2 * len(path) - is_name


def _described(path: FieldPath, request: Request, policy_text: str) -> FailedField | None:
    value, item, in_list = request.subject, "", False
    for at, key in enumerate(path):
        value = step(value, key)
        if type(key) is not str:
            in_list = True
            if not item and (noun := _NOUNS.get(path[at - 1])) and type(name := step(value, "name")) is str:
                item = f'{noun} "{name}"'
        elif value is None and key not in policy_text:
            return None  # A key that is neither in the object nor in the policy may have come from a lookup.
    text = path_text(path)
    if len(text) + len(item) > _MAX_LENGTH or not (text + item).isprintable():
        return None
    return FailedField(text, None if value is None else _shown(path, value, request), item, in_list)


def _shown(path: FieldPath, value: Json, request: Request) -> str:
    """The value as JSON, if it is brief and no secret."""
    if request.route.kind == "Secret" and path != ("type",):
        return ""
    scalars = value if isinstance(value, list) and len(value) <= _MAX_LISTED else [value]
    for each in scalars:
        if isinstance(each, list | dict) or (isinstance(each, str) and len(each) > _MAX_LENGTH):
            return ""
        if not isinstance(each, bool) and may_be_secret(path, each):
            return ""
    text = orjson.dumps(value).decode()
    return text if len(text) <= _MAX_LENGTH else ""
