"""Finds work that multiplies with the object's lists, or that grows with the cluster."""

from collections.abc import Iterator
from typing import NamedTuple

from ostiary.analysis.calls import called_name
from ostiary.analysis.reads import names_queried
from ostiary.analysis.walk import Tree, cel_nodes, find
from ostiary.ir.bindings import Binding
from ostiary.ir.context import ApiLookup, ContextEntry, ServiceLookup
from ostiary.ir.expressions import Cel
from ostiary.ir.loops import Iteration
from ostiary.lang.cel import tree as cel
from ostiary.lang.cel.macros import MACROS
from ostiary.lang.jmespath import tree as jmespath
from ostiary.model.api_paths import parse_api_path
from ostiary.model.errors import Origin
from ostiary.model.lookups import LookupFailed

_LOOPS = MACROS.keys() - {"optMap", "optFlatMap"}


class _MacroLoop(NamedTuple):
    over: cel.Node
    variables: frozenset[str]
    body: tuple[cel.Node, ...]


def loop_depths(root: Tree) -> Iterator[tuple[int, Origin]]:
    """For each CEL expression, the power of the lists' length with which its cost grows."""
    constants = _constant_names(root)
    return ((_depth(each.tree, frozenset(), constants), each.origin) for each in find(root, Cel))


def requests_per_item(root: Tree) -> Iterator[Origin]:
    """Where the API server or a service is asked something else for each item of a list."""
    constants = _constant_names(root)
    yield from (each.origin for each in find(root, Cel) if _asks_per_item(each.tree, frozenset(), constants))
    per_item: dict[int, set[str]] = {}  # by depth, the names that differ from one item to the next
    for loop in find(root, Iteration):
        names = per_item[loop.depth] = {
            *per_item.get(loop.depth - 1, ()),
            *loop.element_names,
            *loop.index_names,
        }
        for entry in find(loop.bindings, ContextEntry):
            if isinstance(entry.source, ApiLookup | ServiceLookup) and _queries_any(entry.source, names):
                yield entry.source.origin
            if _queries_any(entry, names):
                names.add(entry.name.partition(".")[0])


def cluster_wide_lists(root: Tree) -> Iterator[Origin]:
    """Where all objects of a kind are listed, with no namespace and no selector."""
    for node, origin in cel_nodes(root):
        match node:
            case cel.Call(arguments=(_, _, cel.Literal(value=""))) if (
                called_name(node).lower() == "resource.list"
            ):
                yield origin
    for lookup in find(root, ApiLookup):
        if lookup.method == "GET" and _lists_everything(lookup.path.tree):
            yield lookup.origin


def _constant_names(root: Tree) -> set[str]:
    names: set[str] = set()
    for binding in find(root, Binding):
        if isinstance(binding.value, Cel) and _has_fixed_size(binding.value.tree, names):
            names.add(binding.name)
    return names


def _has_fixed_size(node: cel.Node, constants: set[str]) -> bool:
    return (
        isinstance(node, cel.ListLiteral | cel.MapLiteral | cel.Literal) or cel.dotted_name(node) in constants
    )


def _as_loop(node: cel.Node) -> _MacroLoop | None:
    if not (isinstance(node, cel.Call) and node.target and node.name in _LOOPS):
        return None
    variables = frozenset(each.name for each in node.arguments[:-1] if isinstance(each, cel.Name))
    return _MacroLoop(node.target, variables, node.arguments)


def _names_any(node: cel.Node, names: frozenset[str]) -> bool:
    return any(isinstance(each, cel.Name) and each.name in names for each in cel.walk(node))


def _depth(node: cel.Node, variables: frozenset[str], constants: set[str]) -> int:
    """A loop over a part of an outer loop's item adds nothing: together they visit each value once."""
    if loop := _as_loop(node):
        inner = max((_depth(part, variables | loop.variables, constants) for part in loop.body), default=0)
        multiplies = not (_has_fixed_size(loop.over, constants) or _names_any(loop.over, variables))
        return max(inner + multiplies, _depth(loop.over, variables, constants))
    return max((_depth(child, variables, constants) for child in cel.children(node)), default=0)


def _asks_per_item(node: cel.Node, variables: frozenset[str], constants: set[str]) -> bool:
    if loop := _as_loop(node):
        inner = variables if _has_fixed_size(loop.over, constants) else variables | loop.variables
        return _asks_per_item(loop.over, variables, constants) or any(
            _asks_per_item(part, inner, constants) for part in loop.body
        )
    asks = isinstance(node, cel.Call) and called_name(node).startswith(("resource.", "http."))
    return (asks and _names_any(node, variables)) or any(
        _asks_per_item(child, variables, constants) for child in cel.children(node)
    )


def _queries_any(root: Tree, names: set[str]) -> bool:
    queried = names_queried(root)
    return queried is None or not queried.isdisjoint(names)


def _lists_everything(url_path: jmespath.Node) -> bool:
    parts = url_path.parts if isinstance(url_path, jmespath.Text) else (url_path,)
    try:
        path = parse_api_path(
            "".join(each.value if isinstance(each, jmespath.Literal) else "x" for each in parts)
        )
    except LookupFailed:
        return False
    return bool(path.resource) and not (path.namespace or path.name or path.query)
