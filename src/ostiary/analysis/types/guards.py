"""What is known of a CEL value: its types, the optional fields that it needs, and those that it tests for."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from ostiary.analysis.types.variants import BOOLEAN, Types
from ostiary.model.errors import Origin

# A name and keys. The items of all lists share one name, so a test of one item counts for any other.
FieldPath: TypeAlias = tuple[str, ...]
Paths: TypeAlias = frozenset[FieldPath]

ITEM: FieldPath = ("[]",)
NO_PATHS: Paths = frozenset()


class NeededField(NamedTuple):
    problem: str
    remedy: str
    origin: Origin
    partial: bool = False  # the field is not optional, but some kinds lack it


class Evaluated(Struct, frozen=True):
    """CEL's `&&` and `||` absorb an error on either side, so needs are passed up until a test meets them."""

    types: Types
    path: FieldPath = ()
    needs: dict[FieldPath, NeededField] = {}
    if_true: Paths = NO_PATHS  # what is there if the value is true
    if_false: Paths = NO_PATHS

    @property
    def tested(self) -> Paths:
        return self.if_true | self.if_false

    def given(self, present: Paths) -> "Evaluated":
        if present.isdisjoint(self.needs):
            return self
        return replace(self, needs={path: need for path, need in self.needs.items() if path not in present})


def with_parents(path: FieldPath) -> Paths:
    return frozenset(path[:end] for end in range(1, len(path) + 1))


def needs_of(parts: Iterable[Evaluated]) -> dict[FieldPath, NeededField]:
    needs: dict[FieldPath, NeededField] = {}
    for part in parts:
        for path, need in part.needs.items():
            needs.setdefault(path, need)
    return needs


def derived(types: Types, parts: Sequence[Evaluated], path: FieldPath = ()) -> Evaluated:
    """A value computed from others. Whatever they test, it may stand for either way."""
    tested = NO_PATHS.union(*(part.tested for part in parts))
    return Evaluated(types, path, needs_of(parts), tested, tested)


def negated(value: Evaluated) -> Evaluated:
    return Evaluated(BOOLEAN, (), value.needs, value.if_false, value.if_true)


def all_true(parts: Sequence[Evaluated]) -> Evaluated:
    present = NO_PATHS.union(*(part.if_true for part in parts))
    if_false = parts[0].if_false.intersection(*(part.if_false for part in parts))
    return Evaluated(BOOLEAN, (), needs_of(part.given(present) for part in parts), present, if_false)
