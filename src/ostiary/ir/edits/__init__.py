"""The ways to change an object."""

from typing import TypeAlias

from ostiary.ir.edits.assignments import SetAt
from ostiary.ir.edits.patches import CelEdit
from ostiary.ir.edits.templates import TemplateEdit
from ostiary.ir.image_ledger import PinCovered
from ostiary.ir.image_requirements import PinDigests

Edit: TypeAlias = CelEdit | TemplateEdit | SetAt | PinCovered | PinDigests
