"""The variables that Kyverno derives from a request. A rule gets only those that it reads."""

from ostiary.analysis.reads import names_queried
from ostiary.analysis.walk import Tree
from ostiary.dialects.classic.expressions import read_search
from ostiary.documents.fields import Field
from ostiary.ir.bindings import Binding
from ostiary.ir.built_ins import Extractor, Extractors, ObjectImages, ServiceAccountPart
from ostiary.lang.jmespath import tree

_ACCOUNT_PARTS = (ServiceAccountPart("serviceAccountNamespace"), ServiceAccountPart("serviceAccountName"))
_OF_THE_USER = (
    *map(tree.Name, (*(part.name for part in _ACCOUNT_PARTS), "request.roles", "request.clusterRoles")),
    tree.Chain(tree.Name("request"), tree.Field(tree.Literal("userInfo"))),
)
_OF_THE_OBJECT = tuple(
    tree.Chain(tree.Name("request"), tree.Field(tree.Literal(key)))
    for key in ("name", "namespace", "operation", "kind", "resource", "requestKind", "requestResource")
)


def built_ins_read_by(parts: Tree, extractors: Extractors | None = None) -> tuple[Binding, ...]:
    reads = names_queried(parts)
    derived: tuple[ObjectImages | ServiceAccountPart, ...] = (ObjectImages(extractors or {}), *_ACCOUNT_PARTS)
    return tuple(Binding(each.name, each) for each in derived if reads is None or each.name in reads)


def reads_the_user(node: tree.Node) -> bool:
    """Tell whether an expression depends on who asked, which only an admission request tells."""
    return any(part in _OF_THE_USER for part in tree.walk(node))


def needs_the_user(node: tree.Node) -> bool:
    """Tell whether an expression reads the user with no default, such as `request.userInfo.username || ''` has."""
    if (
        isinstance(node, tree.Or)
        and isinstance(node.right, tree.Literal)
        and isinstance(node.left, tree.Chain)
    ):
        return False
    return node in _OF_THE_USER or any(map(needs_the_user, tree.children(node)))


def reads_the_write(node: tree.Node) -> bool:
    """Tell whether an expression reads a part of the request that the stored object cannot stand in for."""
    parts = list(tree.walk(node))
    return parts.count(tree.Name("request")) > sum(part in _OF_THE_OBJECT for part in parts)


def read_extractors(field: Field) -> Extractors:
    return {kind: tuple(map(_read_extractor, field[kind])) for kind in field.mapping()}


def _read_extractor(field: Field) -> Extractor:
    field.only("path", "value", "name", "key", "jmesPath")
    path = [step.strip() for step in field["path"].required().text().split("/") if step.strip()]
    value = field["value"].text() or (path.pop() if path else "")
    search = read_search(field["jmesPath"])
    return Extractor(
        field["name"].text() or "custom", tuple(path), value, field["key"].text(), search, field.origin
    )
