"""A mutate rule as a MutatingPolicy."""

from collections.abc import Iterator

from msgspec.structs import replace

from ostiary.backends.cel.checks.loops import PrintedLoop, open_loop
from ostiary.backends.cel.edits.json_patches import JsonPatchPrinter
from ostiary.backends.cel.edits.merges import MergePrinter
from ostiary.backends.cel.edits.pointers import Pointer, in_turn, when
from ostiary.backends.cel.expressions.printer import Printer
from ostiary.backends.cel.text.code import Code, Unprintable
from ostiary.backends.cel.text.layout import lay_out
from ostiary.backends.cel.text.syntax import field_path, is_name, is_text, nodes_of, parsed
from ostiary.dialects.classic.references import resolve_current
from ostiary.documents.fields import Field
from ostiary.lang.cel import tree
from ostiary.model.merge_keys import Shape, shape_of
from ostiary.model.values import JsonObject
from ostiary.tools.migrating.writing.rules import (
    WRITES,
    PolicyDraft,
    RuleSource,
    filled,
    variables_of,
    without_autogen,
)
from ostiary.tools.migrating.writing.selection import known_kind


def convert_mutate(source: RuleSource) -> Iterator[PolicyDraft]:
    mutate = source.rule["mutate"]
    if mutate["targets"].value:
        raise Unprintable(
            "targets are not converted: in a MutatingPolicy a mutation cannot read its trigger's object"
        )
    operations = source.operations(WRITES, WRITES)
    if not operations:
        return
    printer = source.printer(operations)
    conditions, guard = source.gates(printer, operations, WRITES)
    mutations = [_mutation(printer, part, _shape(source), guard) for part in _in_steps(source.rule)]
    constraints, annotations = source.selection.constraints(operations), source.annotations(printer)
    spec = {
        **source.settings(),
        **without_autogen(constraints),
        "matchConstraints": constraints,
        "matchConditions": conditions,
        "variables": variables_of(printer),
        "mutations": mutations,
        "auditAnnotations": annotations,
    }
    yield PolicyDraft(source.kind("MutatingPolicy"), filled(spec))


def _in_steps(rule: Field) -> list[Field]:
    """Each loop sees what the last one left. Context entries do not, so with them all go as one patch."""
    mutate = rule["mutate"]
    loops = mutate["foreach"].value or []
    if len(loops) > 1 and not rule["context"].value:
        return [Field(mutate.document, mutate.path, {"foreach": [loop]}) for loop in loops]
    if len({loop["list"] for loop in loops}) < len(loops):
        raise Unprintable("two loops over one list are not converted in a rule with a context")
    return [mutate]


def _shape(source: RuleSource) -> Shape:
    """Kinds that share a patch share the fields that it is about, so the first known one tells how they merge."""
    known = next(
        filter(None, (known_kind(source.found.schemas, kind) for kind in source.selection.kinds)), None
    )
    return shape_of(known.resource.api_version, known.resource.kind) if known else shape_of("", "")


def _mutation(printer: Printer, mutate: Field, shape: Shape, guard: Code) -> JsonObject:
    subject = printer.name("request.object")
    if mutate["patchStrategicMerge"]:
        if not isinstance(mutate["patchStrategicMerge"].value, dict):
            raise Unprintable("a patchStrategicMerge is converted only if it is written as an object")
        patch, merges = (
            resolve_current(mutate["patchStrategicMerge"], "request.object"),
            MergePrinter(printer),
        )
        operations = when(merges.applies(patch, subject), merges.patch(patch, subject, shape))
    else:
        operations = _operations(JsonPatchPrinter(printer, subject, set(), set()), mutate, shape, 0)
    return {"patchType": "JSONPatch", "jsonPatch": {"expression": lay_out(when(guard, operations).text)}}


def _operations(patches: JsonPatchPrinter, field: Field, shape: Shape, depth: int) -> Code:
    if field["patchesJson6902"].value:
        return patches.operations(field["patchesJson6902"])
    return in_turn([_loop(patches, item, shape, depth) for item in field["foreach"]])


def _loop(patches: JsonPatchPrinter, field: Field, shape: Shape, depth: int) -> Code:
    merging = field["patchStrategicMerge"]
    loop = open_loop(patches.printer, field, depth)
    if merging:
        if depth:
            raise Unprintable("a strategic merge in a nested foreach is not converted")
        patch = resolve_current(merging, "request.object")
        return MergePrinter(patches.printer, loop).for_elements(patch, patches.subject, Pointer(), shape)
    shared: list[Code] = []
    each = _operations(
        replace(patches, printer=loop.printer, made=set(patches.made), before_loop=shared),
        field,
        shape,
        depth + 1,
    )
    _note_stray_indexes(loop, field, each)
    if shared and depth:
        raise Unprintable("a nested foreach that adds below a parent that may be absent is not converted")
    parents = when(loop.some(loop.admitted), in_turn(shared))
    return in_turn([parents, loop.concatenate(each, backwards=field["order"].text() == "Descending")])


def _note_stray_indexes(loop: PrintedLoop, field: Field, each: Code) -> None:
    """A classic patch forgives an index that is out of range, and a JSONPatch does not."""
    own, nodes = field_path(parsed(loop.items.code.text)), list(nodes_of(each))
    of_another = any(
        isinstance(node, tree.Index)
        and is_name(node.key, loop.index)
        and (not own or field_path(node.operand) != own)
        for node in nodes
    )
    removes = any(_removes_item(node, loop.index) for node in nodes)
    if of_another or (removes and field["order"].text() != "Descending"):
        loop.printer.note(
            f"{field.path}: elementIndex may point past the end of a list, which is now an error"
        )


def _removes_item(node: tree.Node, index: str) -> bool:
    """Tell whether this is a `remove` whose path ends with the index."""
    if not (
        isinstance(node, tree.ObjectLiteral) and node.entries and is_text(node.entries[0].value, "remove")
    ):
        return False
    *_, last = tree.walk(node.entries[-1].value)
    return is_name(last, index)
