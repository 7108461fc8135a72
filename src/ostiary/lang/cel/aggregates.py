"""The terms for list, map and object literals."""

from collections.abc import Sequence

from ostiary.lang.cel import tree
from ostiary.lang.cel.access import build_map
from ostiary.lang.cel.builder import Builder, constant
from ostiary.lang.cel.terms import KnownValue, Term
from ostiary.lang.cel.values import ABSENT, Optional, type_name
from ostiary.model.errors import EvalError
from ostiary.model.values import Json


def list_term(build: Builder, node: tree.ListLiteral, items: Sequence[Term]) -> Term:
    if not any(entry.optional for entry in node.entries):
        return build.helper(node, list_of, *items)
    return build.helper(node, _sparse_list, _marks(build, node, items), *items)


def map_term(build: Builder, node: tree.MapLiteral | tree.ObjectLiteral, parts: Sequence[Term]) -> Term:
    """`parts` are keys and values in turn."""
    names = {key.value for key in parts[::2] if isinstance(key, KnownValue) and key.kind is str}
    if len(names) == len(node.entries) and not any(entry.optional for entry in node.entries):
        return build.helper(node, record_of, *parts)
    return build.helper(node, _sparse_map, _marks(build, node, parts[1::2]), *parts)


def list_of(*items: Json) -> list[Json]:
    return list(items)


def record_of(*parts: Json) -> dict[Json, Json]:
    """A map whose keys are known to be distinct strings."""
    return dict(zip(parts[::2], parts[1::2], strict=True))


def _marks(
    build: Builder, node: tree.ListLiteral | tree.MapLiteral | tree.ObjectLiteral, values: Sequence[Term]
) -> Term:
    """A list that says which entries are optional."""
    for entry, value in zip(node.entries, values, strict=True):
        if entry.optional:
            build.expect(value, Optional)
    return constant(node, [entry.optional for entry in node.entries])


def _sparse_list(marks: list[bool], *items: Json) -> list[Json]:
    return [item for item in map(_entry, marks, items) if item is not ABSENT]


def _sparse_map(marks: list[bool], *parts: Json) -> dict[Json, Json]:
    pairs = zip(parts[::2], map(_entry, marks, parts[1::2]), strict=True)
    return build_map(pair for pair in pairs if pair[1] is not ABSENT)


def _entry(optional: bool, value: Json) -> Json:
    if not optional:
        return value
    if type(value) is not Optional:
        raise EvalError(
            f"cannot initialize an optional entry from a non-optional value of type {type_name(value)}"
        )
    return value.value
