"""What a rule does once it applies. Effects yield results and plans; only controllers write."""

from collections.abc import Callable, Sequence
from typing import Final, TypeAlias

from msgspec import Struct

from ostiary.ir.match import Match
from ostiary.lang.program import Binding, Program
from ostiary.lang.scope import Scope
from ostiary.model.errors import Origin
from ostiary.model.result import Action, Finding
from ostiary.model.values import Json

# A rule's only Check may give these for a skip and for no result, which spares the fast path its `report`.
SKIPPED: Final = object()
UNMATCHED: Final = object()


class Failed(Struct, frozen=True):
    """What a Check may give in place of False, to tell its `report` more."""


class Condition(Struct, frozen=True):
    """A program that must give true for a rule to go on. One that gives false outweighs another's error."""

    name: str
    test: Program
    origin: Origin = Origin()


class Check(Struct, frozen=True):
    """One validation. It holds when `test` gives True, and then nothing else runs.

    Any other value goes to `report`, which words it. No findings means that there was nothing to check,
    and the rule has no result. When there is an object, False and any Failed must be worded as a failure.
    """

    test: Program
    report: Callable[[Scope, Json], Sequence[Finding]]
    origin: Origin = Origin()


class Override(Struct, frozen=True):
    """Other actions for the requests that match."""

    match: Match
    actions: Action


class Validate(Struct, frozen=True):
    """Judge the object."""

    checks: tuple[Check, ...]
    actions: Action = Action.DENY
    overrides: tuple[Override, ...] = ()  # the first that matches counts
    stop_at_first_failure: bool = True
    allow_existing_violations: bool = False  # an UPDATE is not denied when the old object fails too
    pass_message: str = ""


class Step(Struct, frozen=True):
    """One edit: returns the edited object, sharing what did not change with the one that it was given."""

    apply: Callable[[Scope, Json], Json]
    source: str = ""
    origin: Origin = Origin()


class Mutate(Struct, frozen=True):
    """Edit the request's object. Each step sees the last one's output as `object` and `request.object`."""

    steps: tuple[Step, ...]
    reinvoke: bool = False  # run once more if a later rule changed the object
    passes_unchanged: bool = False  # changing nothing is a pass, not a skip
    pass_message: str = ""


class Access(Struct, frozen=True):
    """Objects that an effect reads or writes, as far as the policy's text tells; an unknown part is empty.

    `resource` is a plural or a kind.
    """

    api_version: str
    resource: str
    namespace: str = ""
    name: str = ""


class Target(Struct, frozen=True):
    """Stored objects to edit. `select` gives a list, and each is bound in turn to the name `bind_as`."""

    select: Program
    bind_as: str = "target"
    bindings: tuple[Binding, ...] = ()
    conditions: tuple[Condition, ...] = ()


class MutateExisting(Struct, frozen=True):
    """Edit stored objects, with the request's object as the trigger. Yields Change plans."""

    targets: tuple[Target, ...]
    steps: tuple[Step, ...]
    on_policy_change: bool = False  # also run for the triggers that already exist
    writes: tuple[Access, ...] = ()
    pass_message: str = ""


class Generate(Struct, frozen=True):
    """Make objects exist. `produce` gives a list of Creation plans."""

    produce: Program
    synchronize: bool = False
    for_existing: bool = False
    orphan_on_policy_delete: bool = False
    server_side_apply: bool = False
    writes: tuple[Access, ...] = ()
    sources: tuple[Access, ...] = ()
    pass_message: str = ""


class VerifyImages(Struct, frozen=True):
    """Pin images to their digests after all mutations, and judge them when validating."""

    validate: Validate
    pin: Step | None = None
    relies_on_others: bool = False  # asks what other rules verified, so it is judged after them


class Delete(Struct, frozen=True):
    """Delete the object: a pass means that it goes, and a false condition is a fail."""

    propagation: str = ""


Effect: TypeAlias = Validate | Mutate | MutateExisting | Generate | VerifyImages | Delete
