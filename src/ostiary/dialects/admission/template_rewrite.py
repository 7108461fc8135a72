"""Rewrites CEL about a Pod into CEL about a controller's Pod template.

The syntax tree says what to change, and its spans where; all other text stays as it was written.
"""

from collections.abc import Iterator
from typing import TypeAlias

from ostiary.lang.cel import tree
from ostiary.lang.cel.parser import parse
from ostiary.model.values import Json, dig

_Edit: TypeAlias = tuple[int, int, str]  # a span, and the text that takes its place
_Names: TypeAlias = frozenset[str]  # the dotted names that mean the Pod here

_EXPRESSION_KEYS = ("expression", "messageExpression", "valueExpression")
_POD_NAMES = frozenset({"object", "oldObject", "request.object", "request.oldObject"})
# A template has neither, so these keep meaning the workload's own.
_WORKLOAD_METADATA = ("name", "namespace")
# For each macro that binds names, the fewest arguments with which it binds two.
_MACROS = {
    "all": 3,
    "exists": 3,
    "exists_one": 3,
    "existsOne": 3,
    "transformList": 3,
    "transformMap": 3,
    "transformMapEntry": 3,
    "map": 0,
    "filter": 0,
    "sortBy": 0,
    "optMap": 0,
    "optFlatMap": 0,
}


def rewrite_expression(source: str, template: tuple[str, ...], names: _Names = _POD_NAMES) -> str:
    """Rewrite one expression for the template at this path. Raises SourceError if it does not parse."""
    pieces, position = [], 0
    edits = _Rewriter(source, template).edits(parse(source), names)
    for start, end, text in sorted(edits, key=lambda edit: edit[:2]):
        pieces += [source[position:start], text]
        position = end
    return "".join(pieces) + source[position:]


def rewrite_expressions(spec: Json, template: tuple[str, ...]) -> Json:
    """Rewrite every expression in a part of a policy that is known to compile."""
    names = _POD_NAMES
    for variable in dig(spec, "variables") or ():
        if _is_pod(parse(variable["expression"]), names):
            names |= {f"variables.{variable['name']}"}

    def rewrite(value: Json, key: str = "") -> Json:
        if isinstance(value, list):
            return [rewrite(item) for item in value]
        if isinstance(value, dict) and key != "matchLabels":
            return {name: rewrite(item, name) for name, item in value.items()}
        if key in _EXPRESSION_KEYS and value:
            return rewrite_expression(value, template, names)
        return value

    return rewrite(spec)


def needs_template_metadata(source: str) -> bool:
    """Tell whether a rewritten expression can tell a template's absent metadata from empty metadata."""
    if "template" not in source or "metadata" not in source:
        return False
    nodes = list(tree.walk(parse(source)))
    passed_through = {_access(node)[0] for node in nodes}
    for node in nodes:
        holder, field = _access(node)
        if holder is not None and field == "metadata" and _access(holder)[1] == "template":
            assert isinstance(node, tree.Select | tree.Index)
            if not (node.optional and node in passed_through):  # `.?metadata.labels` is none either way.
                return True
    return False


class _Rewriter:
    def __init__(self, source: str, template: tuple[str, ...]) -> None:
        self.source = source
        self.template = template

    def edits(self, node: tree.Node, names: _Names) -> Iterator[_Edit]:
        """Yield inner edits before those that follow them at the same place."""
        operand, field = _access(node)
        if operand is not None and field in _WORKLOAD_METADATA:
            holder, held = _access(operand)
            if holder is not None and held == "metadata" and _is_pod(holder, names):
                yield from self.edits(holder, names)
                return
        for child, inner_names in _scoped_children(node, names):
            yield from self.edits(child, inner_names)
        if operand is not None and field in ("spec", "metadata") and _is_pod(operand, names):
            yield from self._into_template(node, field)
        elif isinstance(node, tree.ObjectLiteral):
            yield from self._patch_paths(node) if node.type_name == "JSONPatch" else self._object_type(node)

    def _into_template(self, node: tree.Node, field: str) -> Iterator[_Edit]:
        assert isinstance(node, tree.Select | tree.Index)
        first, *rest = (*self.template, field)
        tail = "".join((".?" if node.optional else ".") + part for part in rest)
        if isinstance(node, tree.Select):
            yield node.mark, node.end, first + tail
        else:
            yield node.key.start, node.key.end, f"'{first}'"
            yield node.end, node.end, tail

    def _object_type(self, node: tree.ObjectLiteral) -> Iterator[_Edit]:
        if node.type_name.partition(".")[0] != "Object":
            return
        after_name = self.source.index("Object", node.start) + len("Object")
        if node.type_name != "Object":
            yield after_name, after_name, "".join(f".{part}" for part in self.template)
            return
        depths = range(1, len(self.template) + 1)
        opening = (
            f"{{{self.template[depth - 1]}: Object.{'.'.join(self.template[:depth])}" for depth in depths
        )
        yield after_name, after_name, "".join(opening)
        yield node.end, node.end, "}" * len(self.template)

    def _patch_paths(self, node: tree.ObjectLiteral) -> Iterator[_Edit]:
        """A path may be computed, so the prefix goes before whatever gives it."""
        prefix = "".join(f"/{part}" for part in self.template)
        for entry in node.entries:
            if not isinstance(entry.key, tree.Literal) or entry.key.value not in ("path", "from"):
                continue
            # Spans leave out a value's parentheses, so it is taken from the colon on.
            start, end = self.source.index(":", entry.key.end) + 1, entry.value.end
            written = self.source[start:end].lstrip()
            opening = end - len(written)
            if entry.optional:
                yield opening, opening, "("
                yield end, end, f").optMap(path, '{prefix}' + path)"
            elif written[:2] in ("'/", '"/') and _is_sum(entry.value):
                yield opening + 1, opening + 1, prefix
            else:
                yield opening, opening, f"'{prefix}' + ("
                yield end, end, ")"


def _is_sum(node: tree.Node) -> bool:
    """Tell whether a value starts with the text that it is written to start with."""
    while isinstance(node, tree.Operation) and node.operator == "+":
        node = node.operands[0]
    return isinstance(node, tree.Literal)


def _access(node: tree.Node) -> tuple[tree.Node | None, str]:
    """Split `a.b`, `a.?b` and `a['b']` into the operand and the field."""
    if isinstance(node, tree.Select):
        return node.operand, node.field
    if (
        isinstance(node, tree.Index)
        and isinstance(node.key, tree.Literal)
        and isinstance(node.key.value, str)
    ):
        return node.operand, node.key.value
    return None, ""


def _is_pod(node: tree.Node, names: _Names) -> bool:
    if isinstance(node, tree.Name):
        return node.name in (_POD_NAMES if node.rooted else names)
    if isinstance(node, tree.Call) and node.name == "dyn" and len(node.arguments) == 1:
        return _is_pod(node.arguments[0], names)
    if isinstance(node, tree.Operation) and node.operator == "?:":
        return all(_is_pod(branch, names) for branch in node.operands[1:])
    operand, field = _access(node)
    return isinstance(operand, tree.Name) and f"{operand.name}.{field}" in names


def _scoped_children(node: tree.Node, names: _Names) -> Iterator[tuple[tree.Node, _Names]]:
    """Pair each child with the names that mean the Pod inside it; a macro's variable hides one."""
    if not isinstance(node, tree.Call) or node.target is None:
        yield from ((child, names) for child in tree.children(node))
        return
    yield node.target, names
    arguments = node.arguments
    if node.name == "bind" and tree.dotted_name(node.target) == "cel" and len(arguments) == 3:
        inner = _without(names, arguments[:1])
        if _is_pod(arguments[1], names):
            inner |= {str(tree.dotted_name(arguments[0]))}
        yield from ((arguments[1], names), (arguments[2], inner))
        return
    if node.name in _MACROS:
        names = _without(names, arguments[: 2 if 0 < _MACROS[node.name] <= len(arguments) else 1])
    yield from ((argument, names) for argument in arguments)


def _without(names: _Names, variables: tuple[tree.Node, ...]) -> _Names:
    hidden = {tree.dotted_name(variable) for variable in variables}
    return frozenset(name for name in names if name.partition(".")[0] not in hidden)
