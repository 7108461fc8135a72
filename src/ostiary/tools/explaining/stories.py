"""The parts of an explanation. Their fields are those of `explain -o json`."""

from msgspec import Struct

from ostiary.lang.program import Clue

UNMATCHED = "not matched"
NO_RESULT = "no result"


class Cause(Struct, frozen=True, omit_defaults=True):
    step: str  # match, condition, exception, check or effect
    text: str
    place: str = ""
    expression: str = ""
    clues: tuple[Clue, ...] = ()


class RuleStory(Struct, frozen=True, omit_defaults=True):
    rule: str
    verdict: str  # a Status, UNMATCHED or NO_RESULT
    causes: list[Cause]
    message: str = ""
    aside: bool = False  # a pod-controller rule for some other kind


class PolicyStory(Struct, frozen=True, omit_defaults=True):
    resource: str
    policy: str
    phase: str
    rules: list[RuleStory]
    diffs: list[str] = []
