"""Reads `patchesJson6902`: YAML text with variables. It is parsed once, so a value cannot add operations."""

from ostiary.dialects.classic.expressions import read_text
from ostiary.documents.fields import Field
from ostiary.documents.yaml_reader import parse_value
from ostiary.ir.edits.templates import PatchOperations
from ostiary.ir.expressions import JmesPath
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.templates import MARK, Marked, fold, unescape
from ostiary.model.errors import InputError
from ostiary.model.values import Json, describe_type, dig

_OPERATIONS = ("add", "remove", "replace", "move", "copy", "test")


def read_json_patch(field: Field) -> PatchOperations:
    with field.compiling():
        return _read_operations(field)


def _read_operations(field: Field) -> PatchOperations:
    marked = Marked(field.text())
    text = unescape(marked.text)
    try:
        # Read again with a number for each variable, the patch shows which of them stand unquoted.
        patch, probe = parse_value(text), parse_value(MARK.sub("1", text))
    except InputError as error:
        if not marked.bodies:
            raise field.error(f"is not valid YAML: {error.problem}") from None
        return PatchOperations(read_text(field), unparsed=True, origin=field.origin)
    if not (isinstance(patch, str) and marked.bodies):
        _check(field, patch)
    unquoted: list[tuple[int, ...]] = []
    operations = JmesPath(_template(marked, patch, probe, (), unquoted), field.origin)
    return PatchOperations(operations, tuple(unquoted), origin=field.origin)


def _check(field: Field, patch: Json) -> None:
    if not isinstance(patch, list):
        raise field.error(f"must hold a list of operations, not {describe_type(patch)}")
    for position, operation in enumerate(patch):
        name, path = dig(operation, "op"), dig(operation, "path")
        if isinstance(operation, str) and MARK.search(operation):
            continue
        if name not in _OPERATIONS and not MARK.search(str(name)):
            raise field.error(f"operation {position}: op must be one of {', '.join(_OPERATIONS)}")
        if not isinstance(path, str) or not (path[:1] in ("", "/") or MARK.match(path)):
            raise field.error(f"operation {position}: path must begin with a forward slash")
        if name in ("add", "replace", "test") and "value" not in operation:
            raise field.error(f"operation {position}: {name} needs a value")


def _template(
    marked: Marked, value: Json, probe: Json, path: tuple[int, ...], unquoted: list[tuple[int, ...]]
) -> tree.Node:
    if isinstance(value, list):
        probes = probe if isinstance(probe, list) and len(probe) == len(value) else value
        items = (_template(marked, item, probes[at], (*path, at), unquoted) for at, item in enumerate(value))
        return fold(tree.ListOf(tuple(items)))
    if isinstance(value, dict):
        values = (
            _template(marked, item, dig(probe, MARK.sub("1", key)), (*path, at), unquoted)
            for at, (key, item) in enumerate(value.items())
        )
        return fold(tree.MapOf(tuple(marked.joined(key) for key in value), tuple(values)))
    if not isinstance(value, str):
        return tree.Literal(value)
    if isinstance(probe, str) or not MARK.search(value):
        return marked.joined(value, expanding=True)
    unquoted.append(path)
    return marked.variable(value) if MARK.fullmatch(value) else marked.joined(value)
