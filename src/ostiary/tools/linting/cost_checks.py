"""Finds work that multiplies with the object's lists, or that grows with the cluster."""

import re
from collections.abc import Iterator

from ostiary.facts.api_paths import parse_api_path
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
from ostiary.model.fields import Field
from ostiary.model.lookups import LookupFailed
from ostiary.tools.linting.expressions import MACROS, PAIR_MACROS, expressions_in
from ostiary.tools.linting.problems import Problem

_VARIABLE = re.compile(r"\{\{.*?\}\}+")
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
    yield from _context_costs(spec, in_loop=False)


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


def _context_costs(field: Field, in_loop: bool) -> Iterator[Problem]:
    """Look at classic apiCall entries."""
    if isinstance(field.value, list):
        for item in field:
            yield from _context_costs(item, in_loop)
    elif isinstance(field.value, dict):
        for key in ("rules", "validate", "mutate", "generate", "foreach", "context"):
            yield from _context_costs(field[key], in_loop or key == "foreach")
        call = field["apiCall"]
        if in_loop and "element" in str(call.value):
            yield Problem("unbounded-cost", "warning", _IN_A_LOOP, call.origin)
        if call and call["method"].text("GET") == "GET" and _lists_everything(call["urlPath"].text()):
            yield Problem("unbounded-cost", "warning", _WHOLE_CLUSTER, call.origin)


def _lists_everything(url_path: str) -> bool:
    try:
        path = parse_api_path(_VARIABLE.sub("x", url_path))
    except LookupFailed:
        return False
    return bool(path.resource) and not (path.namespace or path.name or path.query)
