"""What the readers of one rule share: the request's shape, the open loops, and what they could not print."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import TypeAlias

from ostiary.backends.cel.screen.limits import TooLarge
from ostiary.backends.cel.screen.lists import Loops
from ostiary.backends.cel.screen.pieces import Obstacle
from ostiary.backends.cel.screen.shapes import RequestShape
from ostiary.backends.cel.screen.values import UNKNOWN, Cases, fixed
from ostiary.backends.cel.unprintable import Unprintable
from ostiary.lang.cel.tree import Node
from ostiary.lang.scope import Context
from ostiary.model.errors import BudgetExceeded, EvalError, Origin
from ostiary.model.lookups import FactTable
from ostiary.model.request import request_for
from ostiary.model.values import Json

Names: TypeAlias = Mapping[str, Callable[[], Cases]]

_MOST_QUOTED = 120
_MOST_STEPS = 20_000


class RulePrinting:
    def __init__(self, shape: RequestShape, trees: dict[str, Node]) -> None:
        self.shape = shape
        self.trees = trees  # of CEL that was parsed, by its text
        self.loops = Loops(shape.divisor)
        self.obstacle: Obstacle | None = None  # the first
        self.costly_names: set[str] = set()  # of the variables that have loops within loops
        self._steps = 0
        self._context = Context(request_for({"apiVersion": "v1", "kind": "None"}), FactTable())

    def step(self) -> None:
        """A node is read again for each case of what comes before it, and those can multiply."""
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise TooLarge

    def give_up(self, reason: str, expression: str, origin: Origin) -> Cases:
        if self.obstacle is None:
            text = " ".join(expression.split())
            self.obstacle = Obstacle(reason, text[:_MOST_QUOTED] + "..." * (len(text) > _MOST_QUOTED), origin)
        return UNKNOWN

    def lazily(self, compute: Callable[[], Cases]) -> Callable[[], Cases]:
        """Compute when first asked, as if here, whichever loops are open then."""
        depth = self.loops.depth

        @cache
        def once() -> Cases:
            with self.loops.at_depth(depth):
                return compute()

        return once

    def folded(self, compute: Callable[[Context], Json]) -> Cases:
        """What one of the engine's pure functions makes of constants."""
        try:
            return fixed(compute(self._context))
        except EvalError:
            return UNKNOWN
        except BudgetExceeded:
            raise Unprintable("its constants are too large") from None


def refusing(reason: str) -> Callable[[], Cases]:
    """For a name whose value a match condition cannot have."""

    def refuse() -> Cases:
        raise Unprintable(reason)

    return refuse
