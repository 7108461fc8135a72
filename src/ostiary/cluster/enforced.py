"""What this replica has loaded."""

import hashlib
from functools import cached_property

import orjson
from msgspec import Struct

from ostiary.cluster.policy_watch import LAST_APPLIED
from ostiary.dialects.units import Unit
from ostiary.ir.summary import PolicySummary
from ostiary.model.values import JsonObject, dig


class Loaded(Struct, frozen=True, dict=True):
    """A policy or an exception as the workers took it. An exception has no summary."""

    unit: Unit
    revision: str
    summary: PolicySummary | None
    error: str = ""

    @cached_property
    def uid(self) -> str:
        """Empty for one from a file."""
        return str(dig(self.unit.document.body, "metadata", "uid") or "")

    @cached_property
    def version_names(self) -> list[str]:
        """A constraint changes with its template."""
        return [version_name(each.body) for each in (self.unit.document, *self.unit.companions)]


def version_name(stored: JsonObject) -> str:
    """An annotation can add rules, as for Pod controllers, and leaves the generation as it is."""
    version = dig(stored, "metadata", "uid"), dig(stored, "metadata", "generation"), annotations_of(stored)
    return hashlib.sha256(orjson.dumps(version, option=orjson.OPT_SORT_KEYS)).hexdigest()[:16]


def annotations_of(stored: JsonObject) -> JsonObject:
    found = dig(stored, "metadata", "annotations") or {}
    return {key: value for key, value in found.items() if key != LAST_APPLIED}
