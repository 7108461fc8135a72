"""What this replica has loaded."""

from msgspec import Struct

from ostiary.dialects.units import Unit
from ostiary.ir.summary import PolicySummary


class Loaded(Struct, frozen=True):
    """A policy or an exception as the workers took it. An exception has no summary."""

    unit: Unit
    revision: str
    summary: PolicySummary | None
    error: str = ""
