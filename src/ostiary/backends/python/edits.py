"""Compiles each kind of edit."""

from ostiary.backends.python.assignments import compile_assignment
from ostiary.backends.python.compiled import CompiledEdit
from ostiary.ir.assignments import SetAt
from ostiary.ir.edits import Edit
from ostiary.ir.image_ledger import PinCovered
from ostiary.ir.image_requirements import PinDigests
from ostiary.ir.patches import ApplyConfiguration, ComputedPatch, KeepingVariables, OnCompletedTemplate
from ostiary.ir.template_edits import EditEach, MergePatch, PatchOperations


def compile_edit(edit: Edit) -> CompiledEdit:
    match edit:
        case ComputedPatch() | ApplyConfiguration() | KeepingVariables() | OnCompletedTemplate():
            from ostiary.backends.python.patches import compile_cel_edit

            return compile_cel_edit(edit)
        case MergePatch() | PatchOperations() | EditEach():
            from ostiary.backends.python.template_edits import compile_template_edit

            return CompiledEdit(compile_template_edit(edit), origin=edit.origin)
        case PinDigests():
            from ostiary.backends.python.object_images import compile_pin_digests

            return CompiledEdit(compile_pin_digests(edit), origin=edit.origin)
        case SetAt():
            return compile_assignment(edit)
        case PinCovered():
            from ostiary.backends.python.image_ledger import compile_pin

            return compile_pin(edit)
