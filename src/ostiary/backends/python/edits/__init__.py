"""Compiles each kind of edit."""

from ostiary.backends.python.compiled import CompiledEdit
from ostiary.backends.python.edits.assignments import compile_assignment
from ostiary.ir.edits import Edit
from ostiary.ir.edits.assignments import SetAt
from ostiary.ir.edits.patches import ApplyConfiguration, ComputedPatch, KeepingVariables, OnCompletedTemplate
from ostiary.ir.edits.templates import EditEach, MergePatch, PatchOperations
from ostiary.ir.image_ledger import PinCovered
from ostiary.ir.image_requirements import PinDigests


def compile_edit(edit: Edit) -> CompiledEdit:
    match edit:
        case ComputedPatch() | ApplyConfiguration() | KeepingVariables() | OnCompletedTemplate():
            from ostiary.backends.python.edits.patches import compile_cel_edit

            return compile_cel_edit(edit)
        case MergePatch() | PatchOperations() | EditEach():
            from ostiary.backends.python.edits.templates import compile_template_edit

            return compile_template_edit(edit)
        case PinDigests():
            from ostiary.backends.python.images.objects import compile_pin_digests

            return compile_pin_digests(edit)
        case SetAt():
            return compile_assignment(edit)
        case PinCovered():
            from ostiary.backends.python.images.ledger import compile_pin

            return compile_pin(edit)
