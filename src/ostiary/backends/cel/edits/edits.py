"""An edit as CEL that gives a list of JSONPatch operations."""

from msgspec.structs import replace

from ostiary.backends.cel.checks.loops import PrintedLoop, open_loop
from ostiary.backends.cel.edits.json_patches import JsonPatchPrinter
from ostiary.backends.cel.edits.merges import print_merge
from ostiary.backends.cel.edits.pointers import in_turn, when
from ostiary.backends.cel.expressions.printer import Printer
from ostiary.backends.cel.text.code import Code
from ostiary.backends.cel.text.syntax import field_path, is_name, is_text, nodes_of, parsed
from ostiary.backends.cel.unprintable import Unprintable, printing
from ostiary.ir.edits import Edit
from ostiary.ir.edits.templates import EditEach, EditLoop, MergePatch, PatchOperations, TemplateEdit
from ostiary.lang.cel import tree
from ostiary.model.merge_keys import Shape


def print_edit(printer: Printer, edit: Edit, shape: Shape) -> Code:
    """All of it reads the object as it was before the edit. `shape` tells how the object's lists merge."""
    if not isinstance(edit, TemplateEdit):
        raise Unprintable(f"an edit of the form {type(edit).__name__} is not converted")
    return _edit(JsonPatchPrinter(printer, printer.name("request.object"), set(), set()), edit, shape)


def _edit(patches: JsonPatchPrinter, edit: TemplateEdit, shape: Shape) -> Code:
    with printing(edit.origin):
        match edit:
            case MergePatch():
                operations = print_merge(patches.printer, edit, shape)
            case PatchOperations():
                operations = patches.operations(edit)
            case EditEach(loops):
                operations = in_turn([_loop(patches, each, shape) for each in loops])
        return patches.printer.destination.checked(operations)


def _loop(patches: JsonPatchPrinter, written: EditLoop, shape: Shape) -> Code:
    loop, body, is_nested = open_loop(patches.printer, written.over), written.body, written.over.depth > 0
    if isinstance(body, MergePatch):
        with printing(body.origin):
            if is_nested:
                raise Unprintable("a strategic merge in a nested foreach is not converted")
            return print_merge(patches.printer, body, shape, loop)
    shared: list[Code] = []
    each = _edit(
        replace(patches, printer=loop.printer, made=set(patches.made), before_loop=shared), body, shape
    )
    if _may_stray(loop, each, backwards=written.backwards):
        path = written.over.origin.path
        loop.printer.note(f"{path}: elementIndex may point past the end of a list, which is now an error")
    if shared and is_nested:
        problem = "a nested foreach that adds below a parent that may be absent is not converted"
        raise Unprintable(problem, written.over.origin)
    parents = when(loop.some(loop.admitted), in_turn(shared))
    return in_turn([parents, loop.concatenate(each, backwards=written.backwards)])


def _may_stray(loop: PrintedLoop, each: Code, *, backwards: bool) -> bool:
    """Tell whether the loop's index may be out of range. The original forgives that, and a JSONPatch does not."""
    own, nodes = field_path(parsed(loop.items.code.text)), list(nodes_of(each))
    of_another = any(
        isinstance(node, tree.Index)
        and is_name(node.key, loop.index)
        and (not own or field_path(node.operand) != own)
        for node in nodes
    )
    return of_another or (not backwards and any(_removes_item(node, loop.index) for node in nodes))


def _removes_item(node: tree.Node, index: str) -> bool:
    """Tell whether this is a `remove` whose path ends with the index."""
    if not (
        isinstance(node, tree.ObjectLiteral) and node.entries and is_text(node.entries[0].value, "remove")
    ):
        return False
    *_, last = tree.walk(node.entries[-1].value)
    return is_name(last, index)
