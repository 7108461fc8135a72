"""Compiles each kind of edit."""

from ostiary.backends.python.compiled import CompiledEdit
from ostiary.ir.edits import Edit


def compile_edit(edit: Edit) -> CompiledEdit:
    match edit:
        case CompiledEdit():  # UNLOWERED
            return edit
