"""The functions that a rule compiles to. Its settings stay in the IR."""

from collections.abc import Callable, Sequence
from typing import Final, TypeAlias

from msgspec import Struct

from ostiary.analysis.exception_keys import Clause
from ostiary.lang.program import CompiledBinding, Program
from ostiary.lang.scope import Layers, Scope
from ostiary.model.errors import Origin
from ostiary.model.result import Creation, Finding
from ostiary.model.values import Json

# A rule's only check may give these for a skip and for no result, which spares the fast path its `report`.
SKIPPED: Final = object()
UNMATCHED: Final = object()


class Failed(Struct, frozen=True):
    """What a check may give in place of False, to tell its `report` more."""


class CompiledCondition(Struct, frozen=True):
    name: str
    test: Program
    origin: Origin = Origin()


class CompiledCheck(Struct, frozen=True):
    """Holds when `test` gives True, and then nothing else runs.

    Any other value goes to `report`, which words it. No findings means that there was nothing to check,
    and the rule has no result. When there is an object, False and any Failed must be worded as a failure.
    """

    test: Program
    report: Callable[[Scope, Json], Sequence[Finding]]
    origin: Origin = Origin()
    has_fixed_words: bool = False  # False always gets the same report


# Returns the edited object, sharing what did not change with the one that it was given.
CompiledEdit: TypeAlias = Callable[[Scope, Json], Json]
Produce: TypeAlias = Callable[[Scope], list[Creation]]


class CompiledTarget(Struct, frozen=True):
    select: Program
    bind_as: str
    layers: Layers
    conditions: tuple[CompiledCondition, ...]


class CompiledRule(Struct, frozen=True):
    """A part that the rule lacks is empty. An exception has this form too, with its controls as `checks`."""

    layers: Layers
    conditions: tuple[CompiledCondition, ...]
    checks: tuple[CompiledCheck, ...] = ()
    for_each: CompiledBinding | None = None
    audit_annotations: tuple[CompiledBinding, ...] = ()
    properties: tuple[CompiledBinding, ...] = ()
    edits: tuple[CompiledEdit, ...] = ()
    targets: tuple[CompiledTarget, ...] = ()
    produce: Produce | None = None
    keys: tuple[Clause, ...] = ()  # by which an exception is found
    fault: str = ""  # why it could not be compiled; its one condition then gives that error
