"""Converts whole documents. A policy is converted with all of its rules, or not at all."""

from collections.abc import Sequence
from itertools import islice

from ostiary.analysis.schemas import Schemas
from ostiary.backends.cel.unprintable import Unprintable, printing
from ostiary.dialects.compiler import compile_unit
from ostiary.dialects.units import Unit, dialect_of
from ostiary.documents.document import Document
from ostiary.ir.policy import Policy
from ostiary.model.errors import InputError
from ostiary.model.result import PolicyRef
from ostiary.model.values import JsonObject
from ostiary.tools.migrating.verifying.mutation_order import order_dependent
from ostiary.tools.migrating.writing.exceptions import write_exception
from ostiary.tools.migrating.writing.migrations import Migration
from ostiary.tools.migrating.writing.policies import write_policy


def is_classic(unit: Unit) -> bool:
    return dialect_of(unit.ref) == "classic"


def convert(
    units: Sequence[Unit], schemas: Schemas, *, keep_existing_violations: bool = True
) -> list[Migration]:
    """Convert classic policies, and then the exceptions to them."""
    done: list[Migration] = []
    taken: set[PolicyRef] = set()
    for unit in sorted(units, key=lambda unit: unit.is_exception):
        original = None
        try:
            with printing(unit.document.origin()):
                original = compile_unit(unit)
                if isinstance(original, Policy):
                    migration = write_policy(unit, original, schemas, keep_existing_violations)
                else:
                    migration = Migration(
                        unit, original, list(write_exception(unit, original, done, schemas)), []
                    )
                for document in migration.documents:
                    _check(document, taken)
                _note_order(migration)
        except InputError as error:
            migration = Migration(unit, original, [], [error])
        done.append(migration)
    return done


def _check(document: JsonObject, taken: set[PolicyRef]) -> None:
    unit = Unit(Document(document))
    if unit.ref in taken:
        raise Unprintable(f"its new name, {unit.ref}, is another's too; rename the policy or its rule")
    taken.add(unit.ref)
    try:
        compile_unit(unit)
    except InputError as error:
        raise Unprintable(f"its CEL form does not compile: {error}") from None


def _note_order(migration: Migration) -> None:
    for first, second in () if migration.refusals else islice(order_dependent(migration), 1):
        first.found.notes[f"{first.rule} must run before {second.rule}, which Kyverno does not promise"] = (
            True
        )
