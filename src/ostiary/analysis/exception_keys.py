"""Finds the texts that a request must hold for an exception to cover it: its namespace, its name, a label."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple, TypeAlias

from ostiary.ir.expressions import Cel
from ostiary.ir.match import AllOf, AnyOf, Labels, Match, Names, NamespaceLabels, Namespaces, NewOrOld
from ostiary.ir.policy import PolicyException
from ostiary.ir.routing import NAME_LABEL, is_namespace
from ostiary.lang.cel import tree
from ostiary.model.request import Request
from ostiary.model.values import Json, dig

# NAME, NAMESPACE, or a path that starts with "request", or with "object" for the new and the old one alike.
Place: TypeAlias = tuple[str, ...]
NAME, NAMESPACE = ("name",), ("namespace",)

_ROOTS = {
    "object": "object",
    "oldObject": "object",
    "request": "request",
    "namespaceObject": "namespaceObject",
}
_BEFORE_WILDCARD = re.compile(r"[^*?]*")


class RequestKey(NamedTuple):
    place: Place
    text: str
    is_prefix: bool = False


# A request must have one key of each clause. With no clauses, nothing is known.
Clause: TypeAlias = tuple[RequestKey, ...]


def keys_of(exception: PolicyException) -> tuple[Clause, ...]:
    """They are necessary, not sufficient: the exception's match and conditions still decide."""
    clauses = _of_match(exception.match)
    for condition in exception.conditions:
        if isinstance(condition.test, Cel) and not (condition.on_error or condition.webhook_only):
            clauses += _of_expression(condition.test.tree)
    return tuple(clauses)


def values_at(place: Place, request: Request) -> Sequence[Json]:
    """All that a test of this place may see, such as the old object's value in a deletion."""
    if place == NAMESPACE:
        return (request.namespace, *_names(request)) if is_namespace(request.route) else (request.namespace,)
    if place == NAME:
        return _names(request)
    if place[0] == "request":
        return (dig(request.raw, *place[1:]),)
    if request.old_object is None:
        return (dig(request.raw, *place),)
    return dig(request.raw, *place), dig(request.old_object, *place[1:])


def _names(request: Request) -> Sequence[str]:
    if name := request.raw.get("name"):
        return (str(name),)
    subjects = request.object, request.old_object
    return [str(dig(each, "metadata", key) or "") for each in subjects for key in ("name", "generateName")]


def _of_match(match: Match) -> list[Clause]:
    match match:
        case AllOf(parts):
            return [clause for part in parts for clause in _of_match(part)]
        case AnyOf(parts):
            return _either(map(_of_match, parts))
        case NewOrOld(part):
            return _of_match(part)
        case Namespaces(patterns):
            return _of_patterns(NAMESPACE, patterns)
        case Names(names):
            return _of_patterns(NAME, names)
        case Labels(selector):
            return [
                _one_of(("object", "metadata", "labels", each.key), each.values)
                for each in selector.requirements
                if each.operator == "In"
            ]
        case NamespaceLabels(selector, if_cluster_scoped=False):
            named = (
                each for each in selector.requirements if (each.key, each.operator) == (NAME_LABEL, "In")
            )
            return [_one_of(NAMESPACE, each.values) for each in named]
    return []


def _of_patterns(place: Place, patterns: Iterable[str]) -> list[Clause]:
    keys = []
    for pattern in patterns:
        if not (start := _BEFORE_WILDCARD.findall(pattern)[0]):
            return []
        keys.append(RequestKey(place, start, start != pattern))
    return [tuple(keys)]


def _of_expression(node: tree.Node) -> list[Clause]:
    match node:
        case tree.Operation(operator="&&", operands=operands):
            return [clause for each in operands for clause in _of_expression(each)]
        case tree.Operation(operator="||", operands=operands):
            return _either(map(_of_expression, operands))
        case tree.Operation(operator="==", operands=(left, right)):
            return _compared(left, [right]) or _compared(right, [left])
        case tree.Operation(operator="in", operands=(left, tree.ListLiteral(entries=entries))):
            return _compared(left, [each.value for each in entries])
        case tree.Call(target=tree.Node() as target, name="startsWith", arguments=(start,)):
            return _compared(target, [start], is_prefix=True)
    return []


def _compared(subject: tree.Node, others: Sequence[tree.Node], *, is_prefix: bool = False) -> list[Clause]:
    texts = [each.value for each in others if isinstance(each, tree.Literal) and isinstance(each.value, str)]
    match subject:
        case tree.Call(
            target=tree.Node() as target, name="orValue", arguments=(tree.Literal(value=str(blank)),)
        ):
            # Only a default that fails the test leaves it to the field.
            subject = subject if blank.startswith(tuple(texts)) else target
    place = _place_of(subject)
    if place == ("namespaceObject", "metadata", "name"):
        place = NAMESPACE
    if not place or place[0] == "namespaceObject" or len(texts) < len(others):
        return []
    return [tuple(RequestKey(place, text, is_prefix) for text in texts)]


def _place_of(node: tree.Node) -> Place:
    """Empty for anything but a chain of fields."""
    match node:
        case tree.Name(name=name) if name in _ROOTS:
            return (_ROOTS[name],)
        case (
            tree.Select(operand=operand, field=key)
            | tree.Index(operand=operand, key=tree.Literal(value=str(key)))
        ) if "__" not in key:  # That may be an escape.
            return (*outer, key) if (outer := _place_of(operand)) else ()
    return ()


def _one_of(place: Place, texts: Iterable[str]) -> Clause:
    return tuple(RequestKey(place, text) for text in texts)


def _either(alternatives: Iterable[list[Clause]]) -> list[Clause]:
    """Any choice of one clause from each will do, and most have just a name, a namespace, or the two."""
    each = list(alternatives)
    if len(each) == 1:
        return each[0]
    if not all(each):
        return []
    return list(dict.fromkeys(tuple(chain.from_iterable(clauses[at] for clauses in each)) for at in (0, -1)))
