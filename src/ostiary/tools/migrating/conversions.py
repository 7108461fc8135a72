"""What a classic policy became, and what changes with it."""

from msgspec import Struct

from ostiary.dialects.units import Unit
from ostiary.model.errors import InputError
from ostiary.model.values import JsonObject
from ostiary.tools.migrating.selection import Selection
from ostiary.tools.migrating.translator import Findings


class Converted(Struct, frozen=True):
    """The documents that take the place of one rule, or of one that autogen derives."""

    rule: str
    documents: list[JsonObject]
    found: Findings
    selection: Selection | None = None


class Conversion(Struct, frozen=True):
    unit: Unit
    rules: list[Converted]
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
