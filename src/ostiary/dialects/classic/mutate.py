"""Reads a rule's `mutate`: patches, loops of them, and the stored objects that they may be for."""

from collections.abc import Callable
from functools import partial

from ostiary.backends.python.compiled import CompiledEdit as Step
from ostiary.dialects.classic.checks import only_form
from ostiary.dialects.classic.expressions import read_template
from ostiary.dialects.classic.json_patches import Edit, read_json_patch
from ostiary.dialects.classic.loops import LOOP_KEYS, read_loop
from ostiary.dialects.classic.references import EDITED, resolve_current
from ostiary.dialects.classic.targets import read_target, target_access
from ostiary.documents.fields import Field
from ostiary.ir.effects import Mutate, MutateExisting
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.compiler import compile_node
from ostiary.lang.pattern.merge import merge, parse_patch
from ostiary.lang.pattern.tree import cut_slots
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError
from ostiary.model.values import Json

_FORMS = ("patchStrategicMerge", "patchesJson6902", "foreach")


def read_mutate(spec: Field, mutate: Field) -> Mutate | MutateExisting:
    mutate.only(*_FORMS, "targets", "mutateExistingOnPolicyUpdate")
    form, targets = only_form(mutate, _FORMS), list(mutate["targets"])
    steps = (
        Step(_read_edit(mutate, "target" if targets else "request.object", 0), form, mutate[form].origin),
    )
    on_change = runs_on_policy_change(spec, mutate)
    if targets:
        return MutateExisting(
            tuple(map(read_target, targets)), steps, on_change, tuple(map(target_access, targets))
        )
    return Mutate(steps)


def runs_on_policy_change(spec: Field, mutate: Field) -> bool:
    return mutate["mutateExistingOnPolicyUpdate"].flag(spec["mutateExistingOnPolicyUpdate"].flag())


def _read_edit(field: Field, subject: str, depth: int) -> Edit:
    form = only_form(field, _FORMS)
    if form != "foreach":
        return (
            read_json_patch(field[form]) if form == "patchesJson6902" else _read_merge(field[form], subject)
        )
    first, *rest = (_read_loop(item, subject, depth) for item in field[form])

    def edit_in_turn(scope: Scope, current: Json) -> Json:
        """A loop lists what the last one left, while the rule's context keeps to the object as it came."""
        current = first(scope, current)
        for edit in rest:
            seen = (
                {"target": current}
                if subject == "target"
                else {"request": scope["request"] | {"object": current}}
            )
            current = edit(scope.child(seen), current)
        return current

    return edit_in_turn


def _refuse_directives(field: Field) -> None:
    """Otherwise they would be written into the object as ordinary keys."""
    for key in field.value if isinstance(field.value, dict) else ():
        if key.partition("/")[0] in ("$retainKeys", "$setElementOrder", "$deleteFromPrimitiveList"):
            raise field[key].error("this directive is not supported; use $patch, or patchesJson6902")
        _refuse_directives(field[key])
    for item in field if isinstance(field.value, list) else ():
        _refuse_directives(item)


def _read_merge(field: Field, subject: str) -> Edit:
    _refuse_directives(field)
    resolved = Field(field.document, field.path, resolve_current(field, subject, patching=True))
    read_template(resolved)  # Reports a fault with its place.
    slots: list[tree.Node] = []
    patch = parse_patch(cut_slots(resolved.value, slots))
    fill = _compile_slots(slots)
    return lambda scope, current: merge(patch, current, fill(scope))


def _compile_slots(slots: list[tree.Node]) -> Callable[[Scope], Json]:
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


def _read_loop(field: Field, subject: str, depth: int) -> Edit:
    field.only(*LOOP_KEYS, "order", *_FORMS)
    loop, edit = read_loop(field, depth), _read_edit(field, subject, depth + 1)
    # A merge puts new items first, so going backwards leaves them in the list's own order.
    usual = "Descending" if field["patchStrategicMerge"] else "Ascending"
    backwards = field["order"].choice(("Ascending", "Descending"), usual) == "Descending"

    def edit_for_each(scope: Scope, current: Json) -> Json:
        for inner in loop.scopes(scope, backwards=backwards):
            current = edit(inner, current)
        return current

    return edit_for_each
