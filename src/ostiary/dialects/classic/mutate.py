"""Reads a rule's `mutate`: patches, loops of them, and the stored objects that they may be for."""

from msgspec.structs import replace

from ostiary.dialects.classic.json_patches import read_json_patch
from ostiary.dialects.classic.judgements import only_form
from ostiary.dialects.classic.loops import LOOP_KEYS, read_loop
from ostiary.dialects.classic.overlays import read_overlay
from ostiary.dialects.classic.targets import read_target, target_access
from ostiary.documents.fields import Field
from ostiary.ir.edits.templates import EditEach, EditLoop, MergePatch, TemplateEdit
from ostiary.ir.effects import Mutate, MutateExisting
from ostiary.ir.expressions import JmesPath
from ostiary.lang.jmespath import tree
from ostiary.lang.pattern.directives import fault_of, is_directive
from ostiary.lang.pattern.merge import parse_patch

_FORMS = ("patchStrategicMerge", "patchesJson6902", "foreach")


def read_mutate(spec: Field, mutate: Field) -> Mutate | MutateExisting:
    mutate.only(*_FORMS, "targets", "mutateExistingOnPolicyUpdate")
    targets = list(mutate["targets"])
    edits = (_read_edit(mutate, bool(targets), 0),)
    on_change = runs_on_policy_change(spec, mutate)
    if targets:
        return MutateExisting(
            tuple(map(read_target, targets)), edits, on_change, tuple(map(target_access, targets))
        )
    return Mutate(edits)


def runs_on_policy_change(spec: Field, mutate: Field) -> bool:
    return mutate["mutateExistingOnPolicyUpdate"].flag(spec["mutateExistingOnPolicyUpdate"].flag())


def _read_edit(field: Field, of_target: bool, depth: int) -> TemplateEdit:
    form = only_form(field, _FORMS)
    body = field[form]
    if form == "foreach":
        return EditEach(tuple(_read_loop(item, of_target, depth) for item in body), of_target, body.origin)
    return read_json_patch(body) if form == "patchesJson6902" else _read_merge(body, of_target)


def _read_loop(field: Field, of_target: bool, depth: int) -> EditLoop:
    field.only(*LOOP_KEYS, "order", *_FORMS)
    over, edit = read_loop(field, depth), _read_edit(field, of_target, depth + 1)
    # A list that is a missing key is an error here, as a variable is. For `validate` it is empty.
    items = tree.Variable(over.items.tree, field["list"].text())
    over = replace(over, items=JmesPath(items, over.items.origin))
    # A merge puts new items first, so going backwards leaves them in the list's own order.
    usual = "Descending" if field["patchStrategicMerge"] else "Ascending"
    return EditLoop(over, edit, field["order"].choice(("Ascending", "Descending"), usual) == "Descending")


def _read_merge(field: Field, of_target: bool) -> MergePatch:
    _check_directives(field)
    slots: list[JmesPath] = []
    overlay = read_overlay(field, "target" if of_target else "request.object", slots, patching=True)
    return MergePatch(parse_patch(overlay), tuple(slots), field.origin)


def _check_directives(field: Field) -> None:
    for key in field.value if isinstance(field.value, dict) else ():
        value = field[key].value
        is_computed = isinstance(value, str) and "{{" in value
        if is_directive(key) and (fault := fault_of(key, [] if is_computed else value)):
            raise field[key].error(fault)
        _check_directives(field[key])
    for item in field if isinstance(field.value, list) else ():
        _check_directives(item)
