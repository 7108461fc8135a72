"""What a classic policy became, and what changes with it."""

from msgspec import Struct

from ostiary.backends.cel.expressions.printer import Findings
from ostiary.dialects.units import Unit
from ostiary.model.errors import InputError
from ostiary.model.values import JsonObject
from ostiary.tools.migrating.writing.selection import Coverage


class MigratedRule(Struct, frozen=True):
    """The documents that take the place of one rule, or of one that autogen derives."""

    rule: str
    documents: list[JsonObject]
    found: Findings
    selection: Coverage | None = None


class Migration(Struct, frozen=True):
    unit: Unit
    rules: list[MigratedRule]
    refusals: list[InputError]

    @property
    def documents(self) -> list[JsonObject]:
        return [] if self.refusals else [document for rule in self.rules for document in rule.documents]

    @property
    def notes(self) -> dict[str, bool]:
        """What changes, each with whether it can change a verdict or an object."""
        return {note: matters for rule in self.rules for note, matters in rule.found.notes.items()}

    @property
    def is_exact(self) -> bool:
        return not self.refusals and not any(self.notes.values())
