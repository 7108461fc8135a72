"""Why a run of `apply` failed."""

from collections import Counter
from collections.abc import Iterable
from enum import IntEnum

from ostiary.model.errors import BrokenPolicy, InputError, MissingInput, OstiaryError
from ostiary.model.result import Status


class FailureCause(IntEnum):
    """The values are the codes of `--detailed-exit-codes`. 1 and 2 mean what they do for every command."""

    VIOLATION = 3
    RULE_ERROR = 4
    INVALID_INPUT = 5
    BROKEN_POLICY = 6
    MISSING_INPUT = 7

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", "-")


def cause_of(fault: OstiaryError) -> FailureCause:
    """A cluster that cannot be read is a missing input."""
    if isinstance(fault, BrokenPolicy):
        return FailureCause.BROKEN_POLICY
    is_there = isinstance(fault, InputError) and not isinstance(fault, MissingInput)
    return FailureCause.INVALID_INPUT if is_there else FailureCause.MISSING_INPUT


def gravest_cause(statuses: Counter[Status], faults: Iterable[OstiaryError]) -> FailureCause | None:
    """So a violation is the cause only of a run that judged everything."""
    of_results = ((Status.FAIL, FailureCause.VIOLATION), (Status.ERROR, FailureCause.RULE_ERROR))
    causes = [*map(cause_of, faults), *(cause for status, cause in of_results if statuses[status])]
    return max(causes, default=None)
