"""What can be told of a policy from the syntax of its expressions, which are known to parse."""

from collections.abc import Iterator

from ostiary.documents.fields import Field
from ostiary.ir.effects import Access
from ostiary.lang.cel import tree
from ostiary.lang.cel.parser import parse
from ostiary.model.errors import SourceError

# The parts of a request that can be made up from the stored object.
_STORED_PARTS = ("object", "name", "namespace", "kind", "resource", "requestKind", "requestResource")


def refuse_http(field: Field, source: str) -> None:
    if "http" in source and any(_calls(source, "http")):
        raise field.error("http.* is not allowed in namespaced policies; use a cluster-wide policy")


def may_read(source: str, name: str) -> bool:
    """Tell whether a name is in an expression that is yet to be checked."""
    try:
        nodes = tree.walk(parse(source)) if name in source else ()
    except SourceError:  # The checker reports it.
        return False
    return any(isinstance(node, tree.Name) and node.name == name for node in nodes)


def reads_admission(source: str) -> bool:
    """Tell whether an expression needs more than the stored object, such as the user or the old object."""
    nodes = list(tree.walk(parse(source)))
    harmless = [
        node.operand for node in nodes if isinstance(node, tree.Select) and node.field in _STORED_PARTS
    ]
    return any(
        node.name in ("oldObject", "authorizer") or (node.name == "request" and node not in harmless)
        for node in nodes
        if isinstance(node, tree.Name)
    )


def fetched_objects(source: str) -> Iterator[Access]:
    """Yield what an expression gets or lists, where it names the resource outright."""
    for call in _calls(source, "resource"):
        texts = [_text(argument) for argument in call.arguments] + [""] * 4
        if call.name.lower() in ("get", "list") and texts[0] and texts[1]:
            yield Access(*texts[:4])


def written_objects(source: str) -> Iterator[Access]:
    """Yield the kinds of the whole objects that an expression spells out."""
    for node in tree.walk(parse(source)):
        if isinstance(node, tree.MapLiteral):
            fields = {_text(entry.key): _text(entry.value) for entry in node.entries}
            if "metadata" in fields and fields.get("apiVersion") and fields.get("kind"):
                yield Access(fields["apiVersion"], fields["kind"])


def generated_namespaces(source: str) -> set[str]:
    """The namespaces that calls to the generator name outright."""
    calls = [call for call in _calls(source, "generator") if len(call.arguments) == 2]
    return {_text(call.arguments[0]) for call in calls} - {""}


def _calls(source: str, library: str) -> Iterator[tree.Call]:
    for node in tree.walk(parse(source)):
        if isinstance(node, tree.Call) and node.target and tree.dotted_name(node.target) == library:
            yield node


def _text(node: tree.Node | None) -> str:
    """A string literal's value, seen through `dyn` and `string`; otherwise nothing."""
    while isinstance(node, tree.Call) and node.name in ("dyn", "string") and len(node.arguments) == 1:
        node = node.arguments[0]
    return node.value if isinstance(node, tree.Literal) and isinstance(node.value, str) else ""
