"""What a rule does once it applies. Effects yield results and plans; only controllers write."""

from typing import TypeAlias

from msgspec import Struct

from ostiary.ir.bindings import Binding, Condition, Expression
from ostiary.ir.checks import Check
from ostiary.ir.edits import Edit
from ostiary.ir.generation import Creator
from ostiary.ir.match import Match
from ostiary.ir.node import Node
from ostiary.model.result import Action


class Override(Struct, frozen=True):
    """Other actions for the requests that match."""

    match: Match
    actions: Action


class Validate(Node, frozen=True):
    """Judge the object."""

    checks: tuple[Check, ...]
    actions: Action = Action.DENY
    overrides: tuple[Override, ...] = ()  # the first that matches counts
    stop_at_first_failure: bool = True
    allow_existing_violations: bool = False  # an UPDATE is not denied when the old object fails too
    pass_message: str = ""


class Mutate(Node, frozen=True):
    """Edit the request's object. Each edit sees the last one's output as `object` and `request.object`."""

    edits: tuple[Edit, ...]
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

    select: Expression
    bind_as: str = "target"
    bindings: tuple[Binding, ...] = ()
    conditions: tuple[Condition, ...] = ()


class MutateExisting(Node, frozen=True):
    """Edit stored objects, with the request's object as the trigger. Yields Change plans."""

    targets: tuple[Target, ...]
    edits: tuple[Edit, ...]
    on_policy_change: bool = False  # also run for the triggers that already exist
    writes: tuple[Access, ...] = ()
    pass_message: str = ""


class Generate(Node, frozen=True):
    """Make objects exist. Yields Creation plans."""

    creators: tuple[Creator, ...]
    synchronize: bool = False
    for_existing: bool = False
    orphan_on_policy_delete: bool = False
    server_side_apply: bool = False
    writes: tuple[Access, ...] = ()
    sources: tuple[Access, ...] = ()
    pass_message: str = ""


class VerifyImages(Node, frozen=True):
    """Pin images to their digests after all mutations, and judge them when validating."""

    validate: Validate
    pin: Edit | None = None
    relies_on_others: bool = False  # asks what other rules verified, so it is judged after them


class Delete(Node, frozen=True):
    """Delete the object: a pass means that it goes, and a false condition is a fail."""

    propagation: str = ""


Effect: TypeAlias = Validate | Mutate | MutateExisting | Generate | VerifyImages | Delete
