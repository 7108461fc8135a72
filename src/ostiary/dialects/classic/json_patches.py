"""`patchesJson6902`: YAML text with variables. It is parsed once, so a value cannot add operations."""

from collections.abc import Callable

import orjson

from ostiary.documents.fields import Field
from ostiary.documents.yaml_reader import parse_value
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.compiler import compile_node
from ostiary.lang.jmespath.templates import MARK, Marked, fold, parse_text, unescape
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError, InputError
from ostiary.model.patch import apply_patch
from ostiary.model.values import Json, describe_type, dig

_OPERATIONS = ("add", "remove", "replace", "move", "copy", "test")

Edit = Callable[[Scope, Json], Json]


def read_json_patch(field: Field) -> Edit:
    with field.compiling():
        operations = _read_operations(field)

    def edit(scope: Scope, subject: Json) -> Json:
        found = operations(scope)
        if not isinstance(found, list):
            raise EvalError(f"patchesJson6902 must give a list of operations, not {describe_type(found)}")
        return apply_patch(subject, found, lenient=True)

    return edit


def parse_operations(field: Field) -> tuple[tree.Node, list[tuple[int, ...]]] | None:
    """The patch as a template, and the places of its unquoted variables; None if variables supply syntax."""
    marked = Marked(field.text())
    text = unescape(marked.text)
    try:
        # Read again with a number for each variable, the patch shows which of them stand unquoted.
        patch, probe = parse_value(text), parse_value(MARK.sub("1", text))
    except InputError as error:
        if not marked.bodies:
            raise field.error(f"is not valid YAML: {error.problem}") from None
        return None
    if not (isinstance(patch, str) and marked.bodies):
        _check(field, patch)
    unquoted: list[tuple[int, ...]] = []
    return _template(marked, patch, probe, (), unquoted), unquoted


def _read_operations(field: Field) -> Callable[[Scope], Json]:
    parsed = parse_operations(field)
    if parsed is None:
        whole = compile_node(parse_text(field.text()))
        return lambda scope: _unquoted(whole(scope))
    build, unquoted = compile_node(parsed[0]), parsed[1]

    def operations(scope: Scope) -> Json:
        built = build(scope)
        for path in unquoted:
            built = _reread(built, path)
        return built

    return operations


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


def _reread(value: Json, path: tuple[int, ...]) -> Json:
    """Read as YAML the unquoted string at this path, whose steps are positions."""
    if not path:
        if not isinstance(value, str):
            return value
        return _json_or_text(value) if "{{" in value else _unquoted(value)
    copied = value.copy()
    key = list(value)[min(path[0], len(value) - 1)] if isinstance(value, dict) else path[0]
    copied[key] = _reread(value[key], path[1:])
    return copied


def _json_or_text(text: str) -> Json:
    """To YAML, another tool's template, such as `{{ $labels.job }} is down`, would be a map or a fault."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return text


def _unquoted(text: str) -> Json:
    try:
        return parse_value(text)
    except InputError as error:
        raise EvalError(
            f"patchesJson6902 is not YAML once its variables are filled in: {error.problem}"
        ) from None
