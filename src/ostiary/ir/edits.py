"""The ways to change an object."""

from typing import TypeAlias

from ostiary.ir.assignments import SetAt
from ostiary.ir.image_ledger import PinCovered
from ostiary.ir.image_requirements import PinDigests
from ostiary.ir.patches import CelEdit
from ostiary.ir.template_edits import TemplateEdit

Edit: TypeAlias = CelEdit | TemplateEdit | SetAt | PinCovered | PinDigests
