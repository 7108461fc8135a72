"""What generated code calls: reading, iterating, and building rules' values."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import reduce

from ostiary.lang.rego.values import UNDEFINED, Key, RegoSet, key_of, members, same, sorted_keys, value_of
from ostiary.lang.scope import Context, Scope
from ostiary.model.errors import BudgetExceeded, EvalError
from ostiary.model.lookups import LookupFailed
from ostiary.model.values import Json

_BYTES_PER_UNIT = 64
_COLLECTIONS = (list, dict)
_DATA_EDITS = "data edits"  # in a Query: the path and the value of each `with data`, in order


class Query(dict[Hashable, Json]):
    """One evaluation: `input`, `data`, and by path each rule's value once it is known."""

    __slots__ = ("context", "replaced", "scope")

    def __init__(self, scope: Scope, replaced: dict[Hashable, Json]) -> None:
        super().__init__(replaced)
        self.scope = scope
        self.context: Context = scope.context
        self.replaced = replaced  # by `with`

    def __missing__(self, root: str) -> Json:
        value = self.scope[root]
        if self.replaced and root == "data":
            value = _edited(value, self.get(_DATA_EDITS, ()))
        self[root] = value
        return value


def rule_value(query: Query, path: tuple[str, ...], compute: Callable[[Query], Json]) -> Json:
    if path not in query:
        query[path] = compute(query)
    return query[path]


def replacing(query: Query, target: Hashable, path: Sequence[str], value: Json) -> Query:
    """The query under a `with`: every rule is evaluated afresh."""
    if path:
        value = _placed(query[target], path, value)
    return Query(query.scope, query.replaced | {target: value})


def replacing_data(
    query: Query, path: Sequence[str], documents: Sequence[tuple[str, ...]], value: Json
) -> Query:
    """The query under a `with data`. `documents` are the rules and packages that it hides.

    Those that an outer `with` hid are read again, since the path may lead into one.
    """
    edits = (*query.get(_DATA_EDITS, ()), (path, value))
    hidden = [*documents, *(key for key in query.replaced if isinstance(key, tuple) and key[0] == "data")]
    query.context.charge(len(edits) + len(hidden))
    given = {"data": _edited({}, edits)}
    values: dict[Hashable, Json] = {each: reduce(_field, each, given) for each in hidden}
    return Query(query.scope, query.replaced | values | {_DATA_EDITS: edits})


def package_value(query: Query, path: tuple[str, ...], parts: dict[str, Json]) -> Json:
    """Its rules and inner packages that are defined, and whatever a `with` has put beside them."""
    added = reduce(_field, path[1:], _edited({}, query.get(_DATA_EDITS, ())))
    defined = {name: value for name, value in parts.items() if value is not UNDEFINED}
    return added | defined if added.__class__ is dict else defined


def restoring(query: Query, target: Hashable) -> Query:
    """The query for a stand-in, which may call the function that it replaces."""
    return Query(query.scope, {key: value for key, value in query.replaced.items() if key != target})


def _field(document: Json, name: str) -> Json:
    return document.get(name, UNDEFINED) if isinstance(document, dict) else UNDEFINED


def _edited(document: Json, edits: Iterable[tuple[Sequence[str], Json]]) -> Json:
    for path, value in edits:
        document = _placed(document, path, value)
    return document


def _placed(document: Json, path: Sequence[str], value: Json) -> Json:
    if not path:
        return value
    fields = document if document.__class__ is dict else {}
    return fields | {path[0]: _placed(fields.get(path[0]), path[1:], value)}


def item_at(collection: Json, key: Json) -> Json:
    if isinstance(collection, dict):
        return collection.get(key_of(key), UNDEFINED)
    if collection.__class__ is list and key.__class__ is int and 0 <= key < len(collection):
        return collection[key]
    return UNDEFINED


def entries(query: Query, collection: Json) -> Iterable[tuple[Json, Json]]:
    """Keys with their values, in order. What is not a collection has none."""
    if not isinstance(collection, _COLLECTIONS) or not collection:
        return ()
    query.context.charge(len(collection))
    if isinstance(collection, list):
        return enumerate(collection)
    return [(value_of(key), collection[key]) for key in sorted_keys(collection)]


def items(query: Query, collection: Json) -> Iterable[Json]:
    if not isinstance(collection, _COLLECTIONS) or not collection:
        return ()
    context = query.context
    context.budget -= len(collection)
    if context.budget < 0:
        raise BudgetExceeded
    return collection if collection.__class__ is list else members(collection)


def walk(query: Query, value: Json) -> Iterator[list[Json]]:
    """Yield `[path, value]` for a value and everything in it."""
    pending: list[list[Json]] = [[[], value]]
    while pending:
        path, node = found = pending.pop()
        yield found
        pending += reversed([[[*path, key], child] for key, child in entries(query, node)])


def metered(query: Query, function: Callable[..., Json], *arguments: Json) -> Json:
    """Call a built-in whose work grows with its arguments. As in OPA, its errors make it undefined.

    A lookup that fails does not, since that would be a pass.
    """
    cost = 0
    for value in arguments:
        kind = value.__class__
        if kind is str:
            cost += len(value) // _BYTES_PER_UNIT
        elif kind is int:
            cost += (value.bit_length() >> 6) ** 2
        elif kind is list or kind is dict or kind is RegoSet:
            cost += len(value)
    if cost:
        query.context.charge(cost)
    try:
        return function(*arguments)
    except LookupFailed:
        raise
    except (ValueError, TypeError, ArithmeticError, EvalError):
        return UNDEFINED


def agree(known: Json, value: Json, name: str) -> Json:
    if known is not UNDEFINED and not same(known, value):
        raise EvalError(f"eval_conflict_error: {name} must not produce multiple outputs for the same inputs")
    return value


def include(target: RegoSet, member: Json) -> None:
    target[member if member.__class__ is str else Key(member)] = member


def put(target: dict[Hashable, Json], key: Json, value: Json) -> None:
    if not same(target.setdefault(key_of(key), value), value):
        raise EvalError("eval_conflict_error: object keys must be unique")


def make_object(*keys_and_values: Json) -> dict[Hashable, Json]:
    """In a literal, the last of two equal keys counts."""
    return dict(zip(map(key_of, keys_and_values[::2]), keys_and_values[1::2], strict=True))


class Draft(dict[Hashable, Json]):
    """An object that rules are still adding to. Any other object in it is a finished value."""

    __slots__ = ()


class _DraftSet(RegoSet):
    __slots__ = ()


def contribute(draft: Draft, keys: list[Json], value: Json, is_member: bool) -> None:
    """Add a rule's output at a path, as a value or as a member of the set there."""
    for position, key in enumerate(keys if is_member else keys[:-1]):
        kind = _DraftSet if position == len(keys) - 1 else Draft
        draft = draft.setdefault(key_of(key), kind())
        if draft.__class__ is not kind:
            raise EvalError("eval_conflict_error: object keys must be unique")
    if is_member:
        draft[key_of(value)] = value
    else:
        put(draft, keys[-1], value)


def finished(value: Json) -> Json:
    if value.__class__ is Draft:
        return {key: finished(item) for key, item in value.items()}
    return RegoSet(value) if value.__class__ is _DraftSet else value


def charge_for_text(context: Context, length: int) -> None:
    """Pay for a string before building it."""
    context.charge(length // _BYTES_PER_UNIT)
