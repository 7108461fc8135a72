"""Finds work that multiplies with the object's lists, or that grows with the cluster."""

from collections.abc import Iterator

from ostiary.documents.fields import Field
from ostiary.lang.cel.tree import (
    Call,
    ListLiteral,
    Literal,
    MapLiteral,
    Name,
    Node,
    children,
    dotted_name,
    walk,
)
from ostiary.lang.jmespath import tree as jmespath
from ostiary.lang.jmespath.templates import MARK, Marked
from ostiary.model.api_paths import parse_api_path
from ostiary.model.errors import SourceError
from ostiary.model.lookups import LookupFailed
from ostiary.tools.linting.expressions import MACROS, PAIR_MACROS, expressions_in
from ostiary.tools.linting.problems import Problem
from ostiary.tools.linting.queries import query_nodes

_IN_A_LOOP = "makes a lookup for each item of a list, one after another; fetch one list before the loop"
_WHOLE_CLUSTER = (
    "lists a kind across the whole cluster on every review; name a namespace or a label selector, "
    "or keep the list in a GlobalContextEntry"
)


def check_costs(spec: Field) -> Iterator[Problem]:
    constants: set[str] = set()
    for expression in expressions_in(spec):
        if expression.variable and _is_constant(expression.tree, constants):
            constants.add(f"variables.{expression.variable}")
        found = dict(_costs(expression.tree, frozenset(), constants))
        yield from (
            Problem("unbounded-cost", level, text, expression.field.origin) for text, level in found.items()
        )
        depth = _depth(expression.tree, frozenset(), constants)
        if depth > 1:
            growth = "square" if depth == 2 else f"power {depth}"
            message = (
                f"nests {depth} loops over lists that the request sizes, so its cost grows with the {growth} of "
                "their length, and a large object exceeds the budget; test the sizes first, or look items up in a map"
            )
            yield Problem(
                "unbounded-cost", "note" if depth == 2 else "warning", message, expression.field.origin
            )
    yield from _context_costs(spec)


def _loop(node: Node) -> tuple[Node, frozenset[str], tuple[Node, ...]] | None:
    """A macro's range, its variables and its body."""
    if not (isinstance(node, Call) and node.target and node.name in (*MACROS, *PAIR_MACROS)):
        return None
    variables = frozenset(each.name for each in node.arguments[:-1] if isinstance(each, Name))
    return node.target, variables, node.arguments


def _is_constant(node: Node, constants: set[str]) -> bool:
    return isinstance(node, ListLiteral | MapLiteral | Literal) or dotted_name(node) in constants


def _reads(node: Node, names: frozenset[str]) -> bool:
    return any(isinstance(each, Name) and each.name in names for each in walk(node))


def _depth(node: Node, variables: frozenset[str], constants: set[str]) -> int:
    """A loop over a part of an outer loop's item adds nothing: together they visit each value once."""
    if loop := _loop(node):
        over, own, body = loop
        inner = max((_depth(part, variables | own, constants) for part in body), default=0)
        multiplies = not (_is_constant(over, constants) or _reads(over, variables))
        return max(inner + multiplies, _depth(over, variables, constants))
    return max((_depth(child, variables, constants) for child in children(node)), default=0)


def _costs(node: Node, variables: frozenset[str], constants: set[str]) -> Iterator[tuple[str, str]]:
    if loop := _loop(node):
        over, own, body = loop
        yield from _costs(over, variables, constants)
        bounded = _is_constant(over, constants)
        for part in body:
            yield from _costs(part, variables if bounded else variables | own, constants)
        return
    if isinstance(node, Call) and node.target and dotted_name(node.target) in ("resource", "http"):
        if _reads(node, variables):
            yield _IN_A_LOOP, "warning"
        namespace = node.arguments[2] if len(node.arguments) == 3 else None
        if node.name.lower() == "list" and isinstance(namespace, Literal) and not namespace.value:
            yield _WHOLE_CLUSTER, "warning"
    for child in children(node):
        yield from _costs(child, variables, constants)


def _context_costs(field: Field, per_item: frozenset[str] = frozenset(), depth: int = 0) -> Iterator[Problem]:
    """Look at classic apiCall entries. The names in `per_item` differ from one item of a foreach to the next."""
    if isinstance(field.value, list):
        for item in field:
            yield from _context_costs(item, per_item, depth)
    if not isinstance(field.value, dict):
        return
    for entry in field["context"] if isinstance(field["context"].value, list) else ():
        call = entry["apiCall"]
        if any(_reads_any(call[key], per_item) for key in ("urlPath", "service", "data")):
            yield Problem("unbounded-cost", "warning", _IN_A_LOOP, call.origin)
        if call and call["method"].text("GET") == "GET" and _lists_everything(call["urlPath"].text()):
            yield Problem("unbounded-cost", "warning", _WHOLE_CLUSTER, call.origin)
        if _reads_any(entry, per_item):
            per_item |= {entry["name"].text().partition(".")[0]}
    for key in ("rules", "validate", "mutate", "generate"):
        yield from _context_costs(field[key], per_item, depth)
    own = {name + suffix for name in ("element", "elementIndex") for suffix in ("", str(depth))}
    yield from _context_costs(field["foreach"], per_item | own, depth + 1)


def _reads_any(field: Field, names: frozenset[str]) -> bool:
    return any(isinstance(node, jmespath.Name) and node.name in names for node in query_nodes(field))


def _lists_everything(url_path: str) -> bool:
    try:
        path = parse_api_path(MARK.sub("x", Marked(url_path).text))
    except (LookupFailed, SourceError):
        return False
    return bool(path.resource) and not (path.namespace or path.name or path.query)
