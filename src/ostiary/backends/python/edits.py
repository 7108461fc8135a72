"""Compiles each kind of edit."""

from ostiary.backends.python.assignments import compile_assignment
from ostiary.backends.python.compiled import CompiledEdit
from ostiary.ir.assignments import SetAt
from ostiary.ir.edits import Edit
from ostiary.ir.image_ledger import PinCovered
from ostiary.ir.patches import ApplyConfiguration, ComputedPatch, KeepingVariables, OnCompletedTemplate


def compile_edit(edit: Edit) -> CompiledEdit:
    match edit:
        case CompiledEdit():  # UNLOWERED
            return edit
        case ComputedPatch() | ApplyConfiguration() | KeepingVariables() | OnCompletedTemplate():
            from ostiary.backends.python.patches import compile_cel_edit

            return compile_cel_edit(edit)
        case SetAt():
            return compile_assignment(edit)
        case PinCovered():
            from ostiary.backends.python.image_ledger import compile_pin

            return compile_pin(edit)
