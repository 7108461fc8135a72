"""What can be told of a policy, or of a part of one, from the syntax of its expressions."""

from collections.abc import Iterator

from ostiary.analysis.walk import Tree, cel_nodes, find
from ostiary.ir.effects import Access
from ostiary.ir.expressions import Cel
from ostiary.lang.cel import tree
from ostiary.model.errors import Origin

# The parts of a request that can be made up from the stored object.
_STORED_PARTS = ("object", "name", "namespace", "kind", "resource", "requestKind", "requestResource")


def reads_admission(root: Tree) -> bool:
    """Tell whether an expression needs more than the stored object, such as the user or the old object."""
    nodes = [node for node, _ in cel_nodes(root)]
    harmless = {
        id(node.operand) for node in nodes if isinstance(node, tree.Select) and node.field in _STORED_PARTS
    }
    return any(
        node.name in ("oldObject", "authorizer") or (node.name == "request" and id(node) not in harmless)
        for node in nodes
        if isinstance(node, tree.Name)
    )


def fetched_objects(root: Tree) -> Iterator[Access]:
    """Yield what the expressions get or list, where they name the resource outright."""
    for call, _ in calls_to(root, "resource"):
        texts = [_text(argument) for argument in call.arguments] + [""] * 4
        if call.name.lower() in ("get", "list") and texts[0] and texts[1]:
            yield Access(*texts[:4])


def written_objects(root: Tree) -> Iterator[Access]:
    """Yield the kinds of the whole objects that the expressions spell out."""
    for node, _ in cel_nodes(root):
        if isinstance(node, tree.MapLiteral):
            fields = {_text(entry.key): _text(entry.value) for entry in node.entries}
            if "metadata" in fields and fields.get("apiVersion") and fields.get("kind"):
                yield Access(fields["apiVersion"], fields["kind"])


def generated_namespaces(root: Tree) -> set[str]:
    """The namespaces that calls to the generator name outright."""
    calls = [call for call, _ in calls_to(root, "generator") if len(call.arguments) == 2]
    return {_text(call.arguments[0]) for call in calls} - {""}


def calls_to(root: Tree, library: str) -> Iterator[tuple[tree.Call, Origin]]:
    """Each call such as `library.name(...)`, with its expression's origin."""
    for node, origin in cel_nodes([each for each in find(root, Cel) if library in each.source]):
        if isinstance(node, tree.Call) and node.target and tree.dotted_name(node.target) == library:
            yield node, origin


def _text(node: tree.Node | None) -> str:
    """A string literal's value, seen through `dyn` and `string`; otherwise nothing."""
    while isinstance(node, tree.Call) and node.name in ("dyn", "string") and len(node.arguments) == 1:
        node = node.arguments[0]
    return node.value if isinstance(node, tree.Literal) and isinstance(node.value, str) else ""
