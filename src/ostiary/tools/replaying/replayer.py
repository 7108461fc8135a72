"""Judges one recorded review by other policies, and says how that differs from what was recorded."""

from collections.abc import Collection, Iterable, Sequence
from enum import StrEnum

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ostiary.engine.admission import MUTATING, VALIDATING, Admission, Decision
from ostiary.engine.snapshot import Snapshot
from ostiary.ir.policy import Policy, Rule
from ostiary.ir.selection import is_converted, selects
from ostiary.ir.summary import Phase, validation_of
from ostiary.lang.scope import Context
from ostiary.model.lookups import Facts
from ostiary.model.patch import PatchError, apply_patch, diff
from ostiary.model.request import Request, Route
from ostiary.model.result import Action, PolicyRef, Result, Status
from ostiary.model.url_credentials import MARK
from ostiary.model.values import Json, JsonObject, equal
from ostiary.tools.recording.entries import faults_of
from ostiary.tools.recording.format import RecordedFault, RecordingEntry
from ostiary.tools.recording.redaction import Redactor
from ostiary.tools.replaying.recorded_facts import RecordedFacts
from ostiary.tools.replaying.tripwires import WiredContext, holds_redacted, wired

_SEEDS = b"1" * 32, b"2" * 32
# A review's time is recorded only roughly, so a patch that holds the time must not count as changed.
_CLOCK_SLACK_SECONDS = 5.001
_REDACTED = "it read a redacted value"
_UNRECORDED = "it needs a lookup that was not recorded"
_UNSTABLE = "it gives another result each time"


class Shift(StrEnum):
    DENIED = "denied"
    ALLOWED = "allowed"
    PATCHED = "patched"
    UNCHANGED = "unchanged"  # always unsure: allowed as before, by a policy that lacked the real values


class Difference(Struct, frozen=True):
    shift: Shift
    policy: str
    detail: str
    doubt: str = ""  # why it is unsure


class Replayed(Struct, frozen=True):
    differences: list[Difference]
    faults: list[RecordedFault]
    doubts: dict[str, str]  # by policy
    judged_by: list[PolicyRef]  # a policy once for each of its rules that did not skip
    object: Json  # after the mutations


class Replayer:
    """`paths` has, for each webhook and route, the selections on which the recording has reviews."""

    def __init__(self, snapshot: Snapshot, files: Facts, paths: dict[tuple[str, Route], set[str]]) -> None:
        self._whole = snapshot.fast(groups=())  # Fused rules would hide whose read tripped a wire.
        validations = ((each.policy.ref, validation_of(each.rule.effect)) for each in snapshot.rules)
        self._denying = {name_of(ref) for ref, each in validations if each and Action.DENY in each.actions}
        self._files = files
        self._paths = paths
        self._views: dict[tuple[str, frozenset[str]], Snapshot] = {}

    def replay(self, entry: RecordingEntry) -> Replayed:
        route = Request(entry.request).route
        webhook, selection = split_path(entry.path)
        recorded = self._paths.get((webhook, route), {selection})
        view = self._narrow(selection, recorded)
        if webhook == "mutate":
            return self._judge(entry, MUTATING, view)
        if ("mutate", route) in self._paths:
            found = self._judge(entry, VALIDATING, view)
            is_denied = any(each.shift is Shift.DENIED for each in found.differences)
            # The object is as the old policies mutated it, and a new mutation may mend it.
            return self._mutate_and_validate(entry, view)[1] if is_denied else found
        # With no mutating policy for a route, the API server sent nothing to /mutate. Now it would.
        mutated, found = self._mutate_and_validate(entry, view)
        if selection != _first(recorded):  # The other selections are copies of one request.
            return found
        return replace(
            found, differences=found.differences + mutated.differences, faults=found.faults + mutated.faults
        )

    def _mutate_and_validate(self, entry: RecordingEntry, view: Snapshot) -> tuple[Replayed, Replayed]:
        mutated = self._judge(replace(entry, allowed=True, faults=()), MUTATING, self._whole)
        found = self._judge(
            replace(entry, request=entry.request | {"object": mutated.object}), VALIDATING, view
        )
        why = next(iter(mutated.doubts.values()), "")
        doubted = [replace(each, doubt=each.doubt or why) for each in found.differences]
        return mutated, replace(found, differences=doubted)

    def _narrow(self, selection: str, recorded: Collection[str]) -> Snapshot:
        """A path's own policies; the first path also takes those whose path the recording lacks."""

        def belongs(policy: Policy, _: Rule) -> bool:
            homeless = not any(selects(each, policy) for each in recorded)
            return selects(selection, policy) or (homeless and selection == _first(recorded))

        key = selection, frozenset(recorded)
        if key not in self._views:
            self._views[key] = self._whole.where(belongs)
        return self._views[key]

    def _judge(self, entry: RecordingEntry, half: Sequence[Phase], view: Snapshot) -> Replayed:
        doubts: dict[str, str] = {}
        facts = RecordedFacts(entry, self._files, lambda: _doubt(doubts, admission.running, _UNRECORDED))
        context = WiredContext(Request(entry.request), facts, entry.time, _SEEDS[0])
        context.trip = lambda: _doubt(doubts, admission.running, _UNSTABLE)
        admission = Admission(view, context, half)
        decision = admission.finish()
        faults = faults_of(decision.results, Redactor())
        differences = _verdict_differences(entry, decision.allowed, faults)
        if half is MUTATING and entry.allowed and not differences:
            differences = _patch_differences(entry, decision)
        if half is MUTATING and differences:
            doubts = self._doubted_mutations(entry, view, decision.object) | doubts
        elif half is VALIDATING and holds_redacted(entry):
            doubts = self._doubted_validations(entry, view, decision.results) | doubts
        # Mutations form a chain, so a doubt about one is a doubt about the patch.
        # Likewise a review is surely allowed only if no policy might deny it.
        might_deny = {name: why for name, why in doubts.items() if name in self._denying}
        shared = doubts if half is MUTATING else {} if entry.allowed else might_deny
        why = next(iter(shared.values()), "")
        differences = [replace(each, doubt=doubts.get(each.policy, why)) for each in differences]
        if entry.allowed and not differences:
            differences = [
                Difference(Shift.UNCHANGED, name, "allowed", why) for name, why in might_deny.items()
            ]
        judged_by = [ref for ref, _, status in admission.statuses() if status is not Status.SKIP]
        return Replayed(differences, faults, doubts, judged_by, decision.object)

    def _doubted_validations(
        self, entry: RecordingEntry, view: Snapshot, first: list[Result]
    ) -> dict[str, str]:
        """Tripwires are not quite plain containers, so a verdict that they change is in doubt too."""
        decision, doubts = self._second_look(entry, VALIDATING, view)
        changed = _faulted(first) ^ _faulted(decision.results)
        return {name: _REDACTED for name, _, _ in sorted(changed)} | doubts

    def _doubted_mutations(self, entry: RecordingEntry, view: Snapshot, first_object: Json) -> dict[str, str]:
        later = replace(entry, time=entry.time + _CLOCK_SLACK_SECONDS)
        decision, doubts = self._second_look(later, MUTATING, view)
        if equal(decision.object, first_object):
            return doubts
        return {name_of(result.policy): _UNSTABLE for result in decision.results if result.plans} | doubts

    def _second_look(
        self, entry: RecordingEntry, half: Sequence[Phase], view: Snapshot
    ) -> tuple[Decision, dict[str, str]]:
        """Evaluate again with other randomness, and name the policies that read a redacted value."""
        tripped: dict[str, str] = {}

        def trip() -> None:
            _doubt(tripped, admission.running, _REDACTED)

        lookups = tuple(replace(each, answer=wired(each.answer, trip)) for each in entry.lookups)
        facts = RecordedFacts(replace(entry, lookups=lookups), self._files)
        context = Context(Request(wired(entry.request, trip)), facts, entry.time, _SEEDS[1])
        admission = Admission(view, context, half)
        decision = admission.finish()
        return decision, dict(tripped)  # A copy, since whoever reads the results trips wires too.


def split_path(path: str) -> tuple[str, str]:
    """`/validate/fail` is the webhook `validate` and the selection `/fail`."""
    webhook, slash, rest = path[1:].partition("/")
    return webhook, slash + rest if rest else ""


def name_of(policy: PolicyRef | RecordedFault) -> str:
    return f"{policy.kind} {policy.key if isinstance(policy, PolicyRef) else policy.policy}"


def _doubt(doubts: dict[str, str], policy: PolicyRef, why: str) -> None:
    doubts.setdefault(name_of(policy), why)


def _faulted(results: Iterable[Result]) -> set[tuple[str, str, Status]]:
    return {
        (name_of(each.policy), each.rule, each.status)
        for each in results
        if each.status not in (Status.PASS, Status.SKIP)
    }


def _verdict_differences(
    entry: RecordingEntry, allowed: bool, faults: Iterable[RecordedFault]
) -> list[Difference]:
    if entry.allowed == allowed:
        return []
    shift = Shift.ALLOWED if allowed else Shift.DENIED
    causes = [fault for fault in (entry.faults if allowed else faults) if "deny" in fault.actions]
    by_policy = {name_of(fault): fault.message for fault in reversed(causes)}
    return [Difference(shift, policy, message) for policy, message in sorted(by_policy.items())]


def _patch_differences(entry: RecordingEntry, decision: Decision) -> list[Difference]:
    try:
        recorded = apply_patch(entry.request.get("object"), entry.patch)
    except PatchError:
        recorded = entry.request.get("object")
    if equal(recorded, decision.object):
        return []
    changes = [
        each for each in diff(recorded, Redactor().document(decision.object)) if not _hidden(each, recorded)
    ]
    by_policy: dict[str, list[JsonObject]] = {}
    for change in changes:
        by_policy.setdefault(_author(change["path"], decision.results), []).append(change)
    return [
        Difference(Shift.PATCHED, policy, msgspec.json.encode(own).decode())
        for policy, own in by_policy.items()
    ]


def _hidden(change: JsonObject, recorded: Json) -> bool:
    """The recorded value here was taken out, so nothing can be said to differ from it."""
    try:
        held = apply_patch(recorded, [{"op": "copy", "from": change["path"], "path": ""}])
    except PatchError:
        return False
    return (
        change["op"] == "replace"
        and isinstance(held, str)
        and MARK in held
        and isinstance(change["value"], str)
    )


def _author(path: str, results: list[Result]) -> str:
    """The last policy that wrote at, above or beneath a path."""
    for result in reversed(results):
        for plan in result.plans:
            written = [
                each["path"] for each in diff(getattr(plan, "before", None), getattr(plan, "after", None))
            ]
            if any(f"{path}/".startswith(f"{each}/") or each.startswith(f"{path}/") for each in written):
                return name_of(result.policy)
    return "(no longer patched)"


def _first(selections: Collection[str]) -> str | None:
    """A converted review is a copy of one that other policies see as the client sent it."""
    return min((each for each in selections if not is_converted(each)), default=None)
