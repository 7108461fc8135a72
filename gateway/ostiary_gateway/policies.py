"""What the front knows about policies. It never compiles one, so it has only the workers' summaries."""

from msgspec import Struct

from ostiary.ir.summary import PolicySummary
from ostiary.model.result import PolicyRef


class CheckedUnit(Struct, frozen=True):
    """What a worker made of a policy or an exception. An exception has no summary."""

    ref: PolicyRef
    digest: str
    summary: PolicySummary | None
    error: str = ""


class Placement(Struct, frozen=True):
    """One generation of policies, and which of them each worker has acknowledged."""

    generation: int
    policies: tuple[PolicySummary, ...]
    held: dict[int, frozenset[PolicyRef]]
