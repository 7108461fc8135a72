"""The variables that Kyverno derives from a request. A rule gets only those that it reads."""

from collections.abc import Callable
from functools import partial

from ostiary.dialects.classic.expressions import expressions_in
from ostiary.dialects.classic.images import images_in, read_extractors
from ostiary.documents.fields import Field
from ostiary.lang.jmespath import tree
from ostiary.lang.program import CompiledBinding as Binding
from ostiary.lang.program import Program
from ostiary.lang.scope import Scope, UnknownName
from ostiary.model.values import Json, dig

_ACCOUNT_PARTS = {"serviceAccountNamespace": 2, "serviceAccountName": 3}
_OF_THE_USER = (
    *map(tree.Name, (*_ACCOUNT_PARTS, "request.roles", "request.clusterRoles")),
    tree.Chain(tree.Name("request"), tree.Field(tree.Literal("userInfo"))),
)
_OF_THE_OBJECT = tuple(
    tree.Chain(tree.Name("request"), tree.Field(tree.Literal(key)))
    for key in ("name", "namespace", "operation", "kind", "resource", "requestKind", "requestResource")
)


def built_in_bindings(rule: Field) -> tuple[Binding, ...]:
    extractors = read_extractors(rule["imageExtractors"])
    derived: dict[str, Callable[[Scope], Json]] = {
        "images": lambda scope: images_in(scope, extractors),
        **{name: partial(_account_part, position) for name, position in _ACCOUNT_PARTS.items()},
    }
    reads = tree.names_read(*(node for _, node in expressions_in(rule)))
    return tuple(
        Binding(name, Program(partial(_supplied_or, name, derive), name, frozenset()))
        for name, derive in derived.items()
        if reads is None or name in reads
    )


def reading_the_user(rule: Field) -> Field | None:
    """The first field that depends on who asked, which only an admission request tells."""
    readers = (
        field for field, node in expressions_in(rule) if any(part in _OF_THE_USER for part in tree.walk(node))
    )
    return next(readers, None)


def reads_the_write(rule: Field) -> bool:
    """Tell whether a rule reads a part of the request that the stored object cannot stand in for."""
    for _, node in expressions_in(rule):
        parts = list(tree.walk(node))
        if parts.count(tree.Name("request")) > sum(part in _OF_THE_OBJECT for part in parts):
            return True
    return False


def _supplied_or(name: str, derive: Callable[[Scope], Json], scope: Scope) -> Json:
    try:
        return derive(scope) if scope.parent is None else scope.parent[name]
    except UnknownName:
        return derive(scope)


def _account_part(position: int, scope: Scope) -> str:
    parts = str(dig(scope["request"], "userInfo", "username")).split(":")
    return parts[position] if len(parts) >= 4 and parts[:2] == ["system", "serviceaccount"] else ""
