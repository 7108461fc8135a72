"""What a classic policy became, and what changes with it."""

from collections.abc import Sequence

from msgspec import Struct

from ostiary.backends.cel.expressions.scope import Findings
from ostiary.dialects.units import Unit
from ostiary.ir.match import Kind
from ostiary.ir.policy import Policy, PolicyException
from ostiary.model.errors import InputError
from ostiary.model.values import JsonObject


class MigratedRule(Struct, frozen=True):
    """The documents that take the place of one rule, or of one that autogen derives."""

    rule: str
    documents: list[JsonObject]
    found: Findings
    kinds: Sequence[Kind] = ()


class Migration(Struct, frozen=True):
    unit: Unit
    original: Policy | PolicyException | None  # None if it does not compile
    rules: list[MigratedRule]
    refusals: list[InputError]

    @property
    def policy(self) -> Policy:
        """The original, where that is known to be a policy."""
        assert isinstance(self.original, Policy)
        return self.original

    @property
    def exception(self) -> PolicyException:
        """The original, where that is known to be an exception."""
        assert isinstance(self.original, PolicyException)
        return self.original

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
