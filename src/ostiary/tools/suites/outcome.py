"""What running a suite yields, whichever format it was written in."""

from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from ostiary.model import wildcard
from ostiary.model.lookups import Facts


class RowSelection(Struct, frozen=True):
    """Wildcards for the rows to run."""

    policy: str = "*"
    rule: str = "*"
    resource: str = "*"

    def takes_entry(self, policy: str, rule: str) -> bool:
        return wildcard.matches(self.policy, policy) and (not rule or wildcard.matches(self.rule, rule))

    def takes_resource(self, name: str) -> bool:
        return any(wildcard.matches(self.resource, each) for each in (name, name.rpartition("/")[2]))


class RunOptions(Struct, frozen=True):
    strict: bool = False
    selection: RowSelection = RowSelection()
    registry: Facts | None = None
    pull: Callable[[str], Path] | None = None  # gives the folder of the policies at an oci:// URL


class Row(Struct, frozen=True, order=True):
    """One result entry paired with one name that it lists, or with `*` when it lists none."""

    policy: str
    rule: str
    resource: str
    expected: str


class RowCheck(Struct, frozen=True):
    """One comparison that a row led to: a line of the table, and a test in the summary."""

    row: Row
    resource: str
    holds: bool
    reason: str
    message: str = ""
    diff: str = ""
    leniency: str = ""  # why a check that holds, or would but for --strict, proves nothing
    counted: bool = True  # Kyverno passes over some checks without a word


class Exercised(Struct):
    """A rule, and the outcomes that the rows which hold have drawn from it."""

    place: str
    judges: bool  # it can fail; the others can only apply or not
    outcomes: set[str] = set()


class SuiteReport(Struct):
    name: str
    path: str
    checks: list[RowCheck] = []
    warnings: list[str] = []
    error: str = ""  # why the suite could not run
    scale: str = ""  # "2 policies to 3 resources"
    rules: dict[tuple[str, str, str], Exercised] = {}  # by file, policy and rule

    @property
    def counted(self) -> list[RowCheck]:
        return [check for check in self.checks if check.counted]
