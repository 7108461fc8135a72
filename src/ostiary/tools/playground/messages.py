"""What the page asks, and what it is told."""

from typing import Literal

from msgspec import Struct

from ostiary.tools.explaining.stories import PolicyStory

# The names of the two panes, which stand as the files in every origin.
POLICY, OBJECT = "policy", "object"
MAX_PANE_CHARACTERS = 250_000
OUT_OF_MEMORY = 3  # the exit code of the worker


class Experiment(Struct, frozen=True):
    policy: str
    object: str
    operation: Literal["CREATE", "UPDATE", "DELETE"] = "CREATE"


class Remark(Struct, frozen=True):
    """A finding at a line of a pane."""

    pane: str
    line: int
    level: str
    check: str
    message: str


class Ruling(Struct, frozen=True):
    """What became of one object."""

    subject: str
    verdict: str  # denied, error, failed, changed, allowed or unmatched
    message: str
    warnings: tuple[str, ...]
    diff: str
    stories: list[PolicyStory]
    microseconds: float


class Observation(Struct, frozen=True):
    rulings: list[Ruling] = []
    remarks: list[Remark] = []
    screened: list[str] = []  # the policies whose compliant writes the API server admits by itself
    obstacle: str = ""  # why nothing was judged
