"""The ways to change an object."""

from typing import TypeAlias

from ostiary.ir.assignments import SetAt
from ostiary.ir.image_ledger import PinCovered
from ostiary.ir.patches import CelEdit

Edit: TypeAlias = CelEdit | SetAt | PinCovered
