"""What the type checker finds."""

from msgspec import Struct

from ostiary.model.errors import Origin

UNKNOWN_FIELD = "unknown-field"
TYPE_MISMATCH = "type-mismatch"
UNGUARDED_FIELD = "unguarded-field"
KYVERNO_REFUSES = "kyverno-refuses"
NOT_CHECKED = "types-not-checked"


class TypeFinding(Struct, frozen=True):
    """With `certain`, the part at `origin` errs whenever it is reached, or can never match."""

    check: str
    certain: bool
    problem: str
    suggestion: str
    origin: Origin

    @property
    def message(self) -> str:
        return f"{self.problem}; {self.suggestion}" if self.suggestion else self.problem
