"""Which policies a webhook's path runs. Registration, the front and the workers all go by this.

A selection is what follows /validate or /mutate in a path: nothing, `/policy/KIND/[NAMESPACE/]NAME`, or

    /fail|ignore [/all|every] [/again|before|once|after] [/converted[/VERSION...]]
"""

import re
from collections.abc import Iterator
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple, TypeAlias
from urllib.parse import quote

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ostiary.ir.match import EVERYTHING, AllOf, AnyOf, Match, NewOrOld, Not
from ostiary.ir.policy import Policy
from ostiary.ir.routing import may_match
from ostiary.ir.summary import Phase, PolicySummary, phases_of
from ostiary.model.request import Route
from ostiary.model.result import PolicyRef

AnyPolicy: TypeAlias = Policy | PolicySummary

PHASES = {"validate": (Phase.VALIDATE, Phase.PLAN), "mutate": (Phase.MUTATE,)}

_SHARED = re.compile(
    r"/(fail|ignore)(?:/(all|every))?(?:/(again|before|once|after))?(?:/(converted)((?:/[a-z0-9-]+)*))?"
)


class Folding(StrEnum):
    """Which policies with webhook match conditions a shared path runs, besides those with none."""

    NONE = ""
    OPTIONAL = "all"  # those whose conditions only spare calls
    EVERY = "every"  # all whose conditions the engine tests


class Stage(StrEnum):
    """Mutations that must not run twice need a webhook that is not reinvoked, and the others stand around it."""

    ALL = ""
    AGAIN = "again"  # BEFORE and AFTER together
    BEFORE = "before"
    ONCE = "once"
    AFTER = "after"


class Shared(NamedTuple):
    """The policies of one failurePolicy.

    With `converted`, the call is for those that need a request in another version than the client's.
    It holds the versions that are preferred to this call's: a policy that takes one of them is judged there.
    """

    fail_closed: bool
    folding: Folding = Folding.NONE
    stage: Stage = Stage.ALL
    converted: tuple[str, ...] | None = None

    def __str__(self) -> str:
        conversion = () if self.converted is None else ("converted", *self.converted)
        parts = ("fail" if self.fail_closed else "ignore", self.folding, self.stage, *conversion)
        return "".join(f"/{part}" for part in parts if part)


class Conversion(Struct, frozen=True, array_like=True):
    """What the API server did to one request. The front adds it to the selection, after a `?`."""

    webhook: str
    sent: Route
    asked_group: str
    asked_version: str

    def __str__(self) -> str:
        return "?" + msgspec.json.encode(self).decode()


def own_selection(policy: PolicyRef) -> str:
    """The API server takes only lower-case DNS names as segments."""
    parts = (policy.kind.lower(), policy.namespace, policy.name)
    return "/policy/" + "/".join(quote(part, safe="") for part in parts if part)


@lru_cache(maxsize=1024)
def read_shared(selection: str) -> Shared | None:
    found = _SHARED.fullmatch(selection.partition("?")[0])
    if found is None:
        return None
    failure, folding, stage, converted, preferred = found.groups("")
    versions = tuple(preferred.split("/")[1:]) if converted else None
    return Shared(failure == "fail", Folding(folding), Stage(stage), versions)


def is_converted(selection: str) -> bool:
    shared = read_shared(selection)
    return shared is not None and shared.converted is not None


def selects(selection: str, policy: AnyPolicy) -> bool:
    shared = read_shared(selection)
    if shared is None:
        return not selection or selection == own_selection(policy.ref)
    return (
        policy.fail_closed == shared.fail_closed
        and is_folded(policy, shared.folding)
        and is_in_stage(policy, shared.stage)
        and (shared.converted is None or _needs(policy, _read_conversion(selection), shared.converted))
    )


def is_folded(policy: AnyPolicy, folding: Folding) -> bool:
    if not policy.webhook.match_conditions:
        return True
    if policy.webhook.optional:
        return folding is not Folding.NONE
    return folding is Folding.EVERY and policy.webhook.guarded


def is_in_stage(policy: AnyPolicy, stage: Stage) -> bool:
    if stage is Stage.ALL:
        return True
    if policy.webhook.once or stage is Stage.ONCE:
        return policy.webhook.once and stage is Stage.ONCE
    if stage is Stage.AGAIN:
        return True
    # As in the engine, early edits come first, and images are pinned last.
    edits = policy.webhook.early and any(phases == (Phase.MUTATE,) for phases, _ in _rules(policy))
    return edits == (stage is Stage.BEFORE)


@lru_cache(maxsize=1024)
def _read_conversion(selection: str) -> Conversion | None:
    details = selection.partition("?")[2]
    return msgspec.json.decode(details, type=Conversion) if details else None


def _needs(policy: AnyPolicy, conversion: Conversion | None, preferred: tuple[str, ...]) -> bool:
    """The API server would convert for this policy alone only if no rule of it named the client's version."""
    if conversion is None:
        return False
    sent, wanted = conversion.sent, PHASES[conversion.webhook]
    matches = [match for phases, match in _rules(policy) if any(phase in wanted for phase in phases)]
    asked = replace(sent, group=conversion.asked_group, version=conversion.asked_version)
    elsewhere = [replace(sent, version=version) for version in preferred]
    return any(may_match(match, sent) for match in matches) and not any(
        may_match(_without_exclusions(match), asked) or any(may_match(match, route) for route in elsewhere)
        for match in matches
    )


def _without_exclusions(match: Match) -> Match:
    """A version that a rule excludes is not brought back as another."""
    match match:
        case AllOf(parts) | AnyOf(parts):
            return type(match)(tuple(map(_without_exclusions, parts)))
        case NewOrOld(part):
            return _without_exclusions(part)
        case Not():
            return EVERYTHING
    return match


def _rules(policy: AnyPolicy) -> Iterator[tuple[tuple[Phase, ...], Match]]:
    if isinstance(policy, PolicySummary):
        return ((rule.phases, rule.match) for rule in policy.rules)
    return ((phases_of(rule.effect), rule.match) for rule in policy.rules)
