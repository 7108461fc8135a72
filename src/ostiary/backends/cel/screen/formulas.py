"""Sufficient conditions, as plain data. There is no negation: "surely false" is a formula of its own.

A test may be an error where the tests beside it fail. CEL's `&&` and `||` absorb that, in any order.
"""

from collections.abc import Iterable
from typing import TypeAlias

from msgspec import Struct

from ostiary.backends.cel.screen.limits import MOST_PARTS, TooLarge


class _Formula(Struct, frozen=True, tag=True, array_like=True, omit_defaults=True, cache_hash=True):
    pass


class Test(_Formula, frozen=True):
    """CEL that can stand as an operand of `&&`. `contrary` is its exact negation, if it has one."""

    text: str
    contrary: str = ""
    scans: int = 0  # the most that it costs to go through strings and lists

    @property
    def negated(self) -> "Test":
        return Test(self.contrary, self.text, self.scans)


class Conjunction(_Formula, frozen=True):
    parts: "tuple[Formula, ...]"


class Disjunction(_Formula, frozen=True):
    parts: "tuple[Formula, ...]"


class LoopRange(_Formula, frozen=True):
    """A list, or a map's keys, that counts as empty unless `needs` hold. `limits` are tested before it is read."""

    text: str
    needs: tuple[Test, ...] = ()
    joinable: bool = False  # a list that is never an error, and so may be concatenated with others
    limits: tuple[str, ...] = ()
    scans: int = 0


class Quantified(_Formula, frozen=True):
    """The ranges have no more than `most` items together, and the body holds of every one, or of some."""

    every: bool
    ranges: tuple[LoopRange, ...]
    name: str
    most: int
    body: "Formula"


Formula: TypeAlias = Test | Conjunction | Disjunction | Quantified

ALWAYS = Conjunction(())
NEVER = Disjunction(())


def conjoin(*parts: Formula) -> Formula:
    return parts[0] if len(parts) == 1 else junction(Conjunction, parts)


def disjoin(*parts: Formula) -> Formula:
    return parts[0] if len(parts) == 1 else junction(Disjunction, parts)


def junction(kind: type[Conjunction | Disjunction], parts: Iterable[Formula]) -> Formula:
    """Flatten, and fold ALWAYS and NEVER."""
    kept: list[Formula] = []
    for part in parts:
        if isinstance(part, (Test, Quantified)):
            kept.append(part)
        elif isinstance(part, kind):
            kept += part.parts
        elif part.parts:
            kept.append(part)
        else:
            return part
    if len(kept) > MOST_PARTS:
        raise TooLarge
    return kept[0] if len(kept) == 1 else kind(tuple(kept))
