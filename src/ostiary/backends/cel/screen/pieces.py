"""What a worker makes of a rule for the screen. It is plain data, which msgspec encodes."""

from msgspec import Struct

from ostiary.backends.cel.screen.formulas import NEVER, Formula
from ostiary.ir.match import EVERYTHING, Match
from ostiary.model.errors import Origin
from ostiary.model.request import Route

ANY_KIND = "*"


class Obstacle(Struct, frozen=True):
    """Why some compliant requests still need the gateway."""

    reason: str
    expression: str  # the part that does not print; empty if it is the rule as a whole
    origin: Origin

    def __str__(self) -> str:
        place = f"{self.origin.path}: " if self.origin.path else ""
        return place + (f"`{self.expression}`: " if self.expression else "") + self.reason


class Piece(Struct, frozen=True, array_like=True):
    """Where `passes` holds, the rule neither denies nor warns. It is for the requests that `targets` name."""

    targets: tuple[str, ...]
    passes: Formula


class RuleScreen(Struct, frozen=True, omit_defaults=True):
    """The default is for a rule that does not print at all: only requests that it does not match pass."""

    pieces: tuple[Piece, ...] = ()
    obstacle: Obstacle | None = None  # with none the rule is screened; with pieces too, it is in part
    enforced: Match = EVERYTHING  # of the requests that it matches, those that are not just audited

    def passes_on(self, route: Route) -> Formula:
        for target in (target_of(route), f"{route.operation} {ANY_KIND}"):
            for piece in self.pieces:
                if target in piece.targets:
                    return piece.passes
        return NEVER


def target_of(route: Route) -> str:
    return f"{route.operation} {route.group}/{route.version}/{route.kind}"
