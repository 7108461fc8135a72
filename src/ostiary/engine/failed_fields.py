"""Names the fields that made a rule deny, with their values where those are no secret.

Only a denial pays for this, and only so much. Nothing here can change a verdict.
"""

from functools import lru_cache, reduce
from itertools import islice
from typing import NamedTuple

import orjson

from ostiary.backends.python.checks.culprits import culprits_of
from ostiary.engine.active_rule import ActiveRule
from ostiary.ir.checks import Check
from ostiary.ir.judgements import PodSecurity
from ostiary.lang.scope import Scope
from ostiary.model.errors import BudgetExceeded
from ostiary.model.lookups import FactNeeded
from ostiary.model.places import MAX_PLACES, FieldPath, Locator, names_an_item, path_text, step
from ostiary.model.request import Request
from ostiary.model.result import FailedField
from ostiary.model.secret_fields import may_be_a_secret, may_hold_a_secret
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


class _KnownPath(NamedTuple):
    keys: FieldPath
    text: str
    in_list: bool
    is_secret: bool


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
        paths = tuple(filter(None, map(locator.find, places)))
        # The standard's fields are in no policy's text, and are no secret.
        written = str(paths) if isinstance(check, PodSecurity) else active.policy.text
        return _most_telling(paths, context.request, written)
    except (Exception, BudgetExceeded, FactNeeded):
        return ()
    finally:
        context.budget = budget


def _most_telling(
    paths: tuple[FieldPath, ...], request: Request, policy_text: str
) -> tuple[FailedField, ...]:
    deepest = _deepest(paths)
    if len(deepest) > _MAX_CHOICES:
        missing = [each.keys[:-1] for each in deepest if reduce(step, each.keys, request.subject) is None]
        crowded = {parent for parent in missing if missing.count(parent) > _MAX_CHOICES}
        deepest = _deepest(
            tuple(each.keys[:-1] if each.keys[:-1] in crowded else each.keys for each in deepest)
        )
    fields = [_described(each, request, policy_text) for each in deepest[:_MAX_FIELDS]]
    return tuple(filter(None, fields))


@lru_cache(maxsize=256)  # Most denials by one policy are about the same few paths.
def _deepest(paths: tuple[FieldPath, ...]) -> tuple[_KnownPath, ...]:
    """Leave out a path that leads to another, and the name of an item in which there is another."""
    kept: list[FieldPath] = []
    for path in sorted(dict.fromkeys(paths), key=_specificity, reverse=True):
        text, stem = path_text(path), path[: _specificity(path) // 2]
        if len(text) > _MAX_LENGTH or not text.isprintable():
            raise ValueError("a path is not fit to show, or to keep in the cache")
        if not any(other[: len(stem)] == stem for other in kept):
            kept.append(path)
    return tuple(
        _KnownPath(path, path_text(path), int in map(type, path), may_hold_a_secret(path))
        for path in sorted(kept, key=paths.index)
    )


def _specificity(path: FieldPath) -> int:
    """Twice the length. An item's name stands for the item, and outranks it."""
    return 2 * len(path) - names_an_item(path)


def _described(path: _KnownPath, request: Request, policy_text: str) -> FailedField | None:
    value, item, noun = request.subject, "", None
    for key in path.keys:
        value = value.get(key) if type(value) is dict else step(value, key)
        if value is None:
            if type(key) is str and key not in policy_text:
                return None  # A key that is neither in the object nor in the policy may be from a lookup.
        elif noun and not item and type(name := step(value, "name")) is str and len(name) <= _MAX_LENGTH:
            item = f'{noun} "{name}"' if name.isprintable() else ""
        noun = _NOUNS.get(key)
    is_secret = path.is_secret or (request.route.kind == "Secret" and path.text != "type")
    return FailedField(path.text, None if value is None else _shown(value, is_secret), item, path.in_list)


def _shown(value: Json, is_secret: bool) -> str:
    """The value as JSON, if it is brief and no secret."""
    if is_secret and type(value) is not bool:
        return ""
    for each in value if type(value) is list and len(value) <= _MAX_LISTED else (value,):
        if type(each) is list or type(each) is dict:
            return ""
        if type(each) is str and (len(each) > _MAX_LENGTH or may_be_a_secret(each)):
            return ""
    text = orjson.dumps(value).decode()
    return text if len(text) <= _MAX_LENGTH else ""
