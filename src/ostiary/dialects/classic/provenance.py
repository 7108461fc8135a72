"""Tells the requester's text from the policy's own, so that it cannot pass a check by acting as a pattern."""

from collections.abc import Iterator

from ostiary.dialects.classic.expressions import read_query, read_template
from ostiary.documents.fields import Field
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.tree import Node
from ostiary.model.values import Json
from ostiary.model.wildcard import has_wildcard

_OF_THE_REQUEST = frozenset(("request", "request.object", "images"))
_ENCLOSING_KEYS = ("spec", "rules", "validate", "mutate", "generate", "verifyImages", "foreach", "targets")
# Two noncharacters. As patterns they match only themselves, and as text any wildcard matches them.
_STAND_INS = {"*": "\U0010fffe", "?": "\U0010ffff"}


def requested_names(field: Field) -> frozenset[str]:
    """The names that, at this place in a policy, hold nothing but what the requester wrote."""
    names, depth = set(_OF_THE_REQUEST), 0

    def bind(name: str, requested: bool) -> None:
        (names.add if requested else names.discard)(name)

    for block in _enclosing(Field.root(field.document), field.path):
        if block["list"]:
            requested = is_requested(frozenset(names), read_query(block["list"]).tree)
            bind("element", requested)
            bind(f"element{depth}", requested)
            depth += 1
        for entry in block["context"]:
            # Whoever names an image also wrote its configuration.
            requested = bool(entry["imageRegistry"]) or is_requested(
                frozenset(names), *_variable_nodes(entry)
            )
            bind(entry["name"].text().partition(".")[0], requested)
    return frozenset(names)


def _enclosing(block: Field, path: str) -> Iterator[Field]:
    yield block
    for key in _ENCLOSING_KEYS:
        for inner in block[key] if isinstance(block[key].value, list) else [block[key]]:
            if path.startswith(inner.path + "."):
                yield from _enclosing(inner, path)


def _variable_nodes(entry: Field) -> list[Node]:
    """The expressions of a context entry, if it is a `variable`."""
    variable = entry["variable"]
    nodes = [read_template(variable[key]) for key in ("value", "default") if variable[key]]
    if variable["jmesPath"].text():
        nodes.append(read_query(variable["jmesPath"], rooted_at_scope=not variable["value"]))
    return [each.tree for each in nodes]


def is_requested(names: frozenset[str], *nodes: Node) -> bool:
    """Tell whether any wildcard in the value of these can only have come from the requester."""
    found = [source for node in nodes for source in _sources(node)]
    return bool(found) and all(isinstance(each, tree.Name) and each.name in names for each in found)


def _sources(node: Node) -> Iterator[Node]:
    """The names, and the literals with wildcards, whose text can end up in a value."""
    match node:
        case tree.Name() | tree.Evaluate(rooted=True):
            yield node
        case tree.Literal(value):
            yield from [node] if _holds_wildcard(value) else []
        case tree.Field() | tree.Compare() | tree.Not():
            return
        case tree.Project(source, each):
            yield from (*_sources(source), *_sources(each))
        case _:
            is_regex = isinstance(node, tree.Call) and node.name.startswith("regex_")
            for child in list(tree.children(node))[is_regex:]:
                yield from _sources(child)


def _holds_wildcard(value: Json) -> bool:
    if isinstance(value, dict | list):
        return any(map(_holds_wildcard, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and has_wildcard(value)


def with_requested_parts_quoted(names: frozenset[str], node: Node, *, listed: bool) -> Node:
    """In `{{ request.object.metadata.name }}-*`, leave only the policy's wildcard one. With `listed`, in items too."""
    if isinstance(node, tree.Text):
        return tree.Text(tuple(_quoted(part) if is_requested(names, part) else part for part in node.parts))
    if listed and isinstance(node, tree.ListOf):
        return tree.ListOf(
            tuple(
                _quoted(item)
                if is_requested(names, item)
                else with_requested_parts_quoted(names, item, listed=False)
                for item in node.items
            )
        )
    return node


def _quoted(node: Node) -> Node:
    quoted: Node = tree.Text((node,))
    for character, stand_in in _STAND_INS.items():
        quoted = tree.Call("replace_all", (quoted, tree.Literal(character), tree.Literal(stand_in)))
    return quoted
