"""What a worker tells the leader about one policy or exception. It is plain data."""

from msgspec import Struct

from ostiary.backends.cel.screen.pieces import RuleScreen
from ostiary.ir.match import NOTHING, Match
from ostiary.ir.policy import Exempted


class PrintedRule(Struct, frozen=True):
    screen: RuleScreen | None = None  # None for a rule that neither denies nor warns
    weight: int = 0  # the size of that, in bytes
    scanned_alike: bool = False


class PrintedUnit(Struct, frozen=True):
    """A policy has `rules`, in its own order. An exception has the other fields."""

    rules: tuple[PrintedRule, ...] = ()
    exempted: tuple[Exempted, ...] = ()
    match: Match = NOTHING
    scanned_alike: bool = False
