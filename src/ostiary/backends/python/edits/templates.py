"""Compiles strategic merge patches, JSON patches, and loops of them."""

from collections.abc import Callable, Sequence
from functools import partial

import orjson

from ostiary.backends.python.compiled import CompiledEdit
from ostiary.backends.python.loops import CompiledIteration
from ostiary.ir.edits.templates import EDITED, EditEach, EditLoop, MergePatch, PatchOperations, TemplateEdit
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.compiler import compile_node
from ostiary.lang.pattern.merge import merge
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError, InputError
from ostiary.model.patch import apply_patch
from ostiary.model.values import Json, describe_type


def compile_template_edit(edit: TemplateEdit) -> CompiledEdit:
    match edit:
        case MergePatch(patch, slots):
            fill = _compile_slots([slot.tree for slot in slots])
            return lambda scope, current: merge(patch, current, fill(scope))
        case PatchOperations():
            return _compile_operations(edit)
        case EditEach():
            return _compile_loops(edit)


def _compile_loops(each: EditEach) -> CompiledEdit:
    first, *rest = map(_compile_loop, each.loops)

    def edit_in_turn(scope: Scope, current: Json) -> Json:
        """A loop lists what the last one left, while the rule's context keeps to the object as it came."""
        current = first(scope, current)
        for edit in rest:
            seen = (
                {"target": current} if each.of_target else {"request": scope["request"] | {"object": current}}
            )
            current = edit(scope.child(seen), current)
        return current

    return edit_in_turn


def _compile_loop(loop: EditLoop) -> CompiledEdit:
    over, edit, backwards = CompiledIteration(loop.over), compile_template_edit(loop.body), loop.backwards

    def edit_for_each(scope: Scope, current: Json) -> Json:
        for inner in over.scopes(scope, backwards=backwards):
            current = edit(inner, current)
        return current

    return edit_for_each


def _compile_slots(slots: Sequence[tree.Node]) -> Callable[[Scope], Json]:
    """A slot that reads the value it replaces is filled with a function of that value."""
    late = [tree.Name(EDITED) in tree.walk(slot) for slot in slots]
    if not any(late):
        return compile_node(tree.ListOf(tuple(slots)) if slots else tree.Literal(()))
    programs = list(zip(map(compile_node, slots), late, strict=True))
    return lambda scope: [partial(_given, run, scope) if waits else run(scope) for run, waits in programs]


def _given(run: Callable[[Scope], Json], scope: Scope, edited: Json) -> Json:
    if edited is None:
        raise EvalError("failed to resolve @: the item has no such field")
    return run(scope.child({EDITED: edited}))


def _compile_operations(patch: PatchOperations) -> CompiledEdit:
    build, unquoted, unparsed = compile_node(patch.operations.tree), patch.unquoted, patch.unparsed

    def edit(scope: Scope, subject: Json) -> Json:
        found = _unquoted(build(scope)) if unparsed else build(scope)
        for path in unquoted:
            found = _reread(found, path)
        if not isinstance(found, list):
            raise EvalError(f"patchesJson6902 must give a list of operations, not {describe_type(found)}")
        return apply_patch(subject, found, lenient=True)

    return edit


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
    from ostiary.documents.yaml_reader import parse_value  # Most workers never need PyYAML.

    try:
        return parse_value(text)
    except InputError as error:
        raise EvalError(
            f"patchesJson6902 is not YAML once its variables are filled in: {error.problem}"
        ) from None
