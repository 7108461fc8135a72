"""The functions that a rule compiles to. Its settings stay in the IR."""

from collections.abc import Callable, Sequence
from typing import Final

from msgspec import Struct

from ostiary.lang.program import CompiledBinding, Program
from ostiary.lang.scope import Layers, Scope
from ostiary.model.errors import Origin
from ostiary.model.result import Finding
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


class CompiledEdit(Struct, frozen=True):
    """`apply` returns the edited object, sharing what did not change with the one that it was given."""

    apply: Callable[[Scope, Json], Json]
    source: str = ""
    origin: Origin = Origin()


class CompiledTarget(Struct, frozen=True):
    select: Program
    bind_as: str
    layers: Layers
    conditions: tuple[CompiledCondition, ...]


class CompiledRule(Struct, frozen=True):
    """A part that the rule's effect lacks is empty."""

    bindings: tuple[CompiledBinding, ...]
    layers: Layers
    conditions: tuple[CompiledCondition, ...]
    for_each: CompiledBinding | None
    audit_annotations: tuple[CompiledBinding, ...]
    properties: tuple[CompiledBinding, ...]
    checks: tuple[CompiledCheck, ...] = ()
    edits: tuple[CompiledEdit, ...] = ()
    targets: tuple[CompiledTarget, ...] = ()
    produce: Program | None = None
    fault: str = ""  # why it could not be compiled; its one condition then gives that error


class CompiledException(Struct, frozen=True):
    layers: Layers
    conditions: tuple[CompiledCondition, ...]
    controls: tuple[CompiledCheck, ...]
    fault: str = ""
