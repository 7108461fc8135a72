"""What a rule computes before its effect: named values, and the conditions for going on."""

from typing import TypeAlias

from msgspec import Struct

from ostiary.ir.assertions import Asserts
from ostiary.ir.built_ins import ObjectImages, ServiceAccountPart
from ostiary.ir.comparisons import Comparisons
from ostiary.ir.context import ContextEntry
from ostiary.ir.expressions import Cel, Constant, JmesPath
from ostiary.ir.image_ledger import LedgerValue
from ostiary.ir.inputs import Input
from ostiary.ir.named_objects import NamedObjects
from ostiary.ir.replication import NotExcluded, SyncedObjects
from ostiary.ir.targets import StoredObjects, StoredTrigger
from ostiary.model.errors import Origin

Expression: TypeAlias = (
    Constant
    | Cel
    | JmesPath
    | Comparisons
    | Asserts
    | ContextEntry
    | ObjectImages
    | ServiceAccountPart
    | NamedObjects
    | Input
    | SyncedObjects
    | NotExcluded
    | StoredObjects
    | StoredTrigger
    | LedgerValue
)


class Binding(Struct, frozen=True):
    """A name whose value is computed when first read. It sees only the bindings before it."""

    name: str
    value: Expression
    origin: Origin = Origin()


class Condition(Struct, frozen=True):
    """Must give true for a rule to go on. One that gives false outweighs another's error."""

    name: str
    test: Expression
    origin: Origin = Origin()
    on_error: bool | None = None  # what an error counts as; with None it stays an error
    webhook_only: bool = False  # is tested only on the API server's requests, and holds for any other
