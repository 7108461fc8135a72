"""A lift of enforcement, and the annotation of the webhook configurations that stores them all.

Whoever may write there could remove the webhooks anyway, no chart owns the object, and a lift is stored
in the same write as the webhooks that honour it. The validating configuration's annotation counts; the
others' say what their own webhooks were made for.
"""

import hashlib
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Annotated, Literal, TypeAlias

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from ostiary.cluster.installation import PREFIX
from ostiary.dialects.units import Unit
from ostiary.model.errors import OstiaryError
from ostiary.model.result import PolicyRef
from ostiary.model.values import JsonObject, dig

_ANNOTATION = f"{PREFIX}break-glass"
_FORMAT = 1

_Time: TypeAlias = Annotated[datetime, Meta(tz=True)]


class Lift(Struct, frozen=True):
    scope: Literal["namespace", "policy"]
    name: str  # a policy's is `Kind/name` or `Kind/namespace/name`
    since: _Time
    until: _Time
    user: str
    reason: str

    @property
    def target(self) -> str:
        """As the command takes it."""
        return f"namespace/{self.name}" if self.scope == "namespace" else self.name

    def __str__(self) -> str:
        until = f"{self.until.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
        return f"{self.target} until {until}, by {self.user}: {self.reason}"


Lifts: TypeAlias = tuple[Lift, ...]


class LiftState(Struct, frozen=True):
    """The lifts at one moment."""

    stored: Lifts = ()
    honoured: Lifts = ()  # those whose deadline had not passed

    def deadlines(self) -> dict[tuple[str, str], float]:
        """By scope and name."""
        return {(lift.scope, lift.name): lift.until.timestamp() for lift in self.stored}

    def is_outdated_by(self, configuration: JsonObject | None) -> bool:
        """Tell whether someone has changed the lifts since, other than by ending the expired ones."""
        return readable_lifts(configuration) not in (self.stored, self.honoured)


class _LiftFormat(Struct):
    format: int


class _LiftRecord(_LiftFormat):
    lifts: Lifts


def lifts_annotation(lifts: Lifts) -> dict[str, str]:
    return {_ANNOTATION: msgspec.json.encode(_LiftRecord(_FORMAT, lifts)).decode()}


def lifts_text(configuration: JsonObject | None) -> str:
    return dig(configuration, "metadata", "annotations", _ANNOTATION) or ""


def read_lifts(configuration: JsonObject | None) -> Lifts:
    """Raises OstiaryError for an annotation that is damaged, or of a later format."""
    text = lifts_text(configuration)
    if not text:
        return ()
    try:
        version = msgspec.json.decode(text, type=_LiftFormat).format
        if version == _FORMAT:
            return msgspec.json.decode(text, type=_LiftRecord).lifts
        problem = f"has format {version}, and this release reads format {_FORMAT}"
    except msgspec.DecodeError as error:
        problem = f"is damaged: {error}"
    name = dig(configuration, "metadata", "name")
    raise OstiaryError(
        f"the annotation {_ANNOTATION} of {name} {problem}; `ostiary break-glass --refresh` discards it"
    )


def readable_lifts(configuration: JsonObject | None) -> Lifts:
    """An annotation that cannot be read lifts nothing."""
    try:
        return read_lifts(configuration)
    except OstiaryError:
        return ()


def digest_of_lifts(lifts: Lifts) -> str:
    """For a replica's Lease, to show what it honours."""
    return hashlib.sha256(msgspec.json.encode(lifts)).hexdigest()[:16]


def unexpired(lifts: Lifts, now: datetime) -> Lifts:
    return tuple(lift for lift in lifts if lift.until > now)


def lifted_namespaces(lifts: Lifts) -> set[str]:
    return {lift.name for lift in lifts if lift.scope == "namespace"}


def lifted_policies(lifts: Lifts) -> set[str]:
    return {lift.name for lift in lifts if lift.scope == "policy"}


def policy_name(ref: PolicyRef) -> str:
    return f"{ref.kind}/{ref.key}"


def with_lifts(units: Iterable[Unit], lifts: Lifts) -> list[Unit]:
    """Mark the lifted policies. A template takes its constraints with it, and a lifted expansion stops."""
    names = lifted_policies(lifts)

    def is_lifted(unit: Unit) -> bool:
        return any(policy_name(Unit(each).ref) in names for each in (unit.document, *unit.companions))

    def marked(unit: Unit) -> Unit:
        kept = tuple(each for each in unit.expanders if policy_name(Unit(each).ref) not in names)
        if len(kept) < len(unit.expanders):
            unit = replace(unit, expanders=kept)
        return replace(unit, lifted=True) if is_lifted(unit) else unit

    return list(map(marked, units) if names else units)
