"""Admits a write, and all that follows from it, under one set of policies."""

import os
import time
from functools import lru_cache

from msgspec import Struct

from ostiary.dialects.units import NATIVE_GROUP
from ostiary.engine.admission import Admission, Decision
from ostiary.engine.snapshot import Snapshot
from ostiary.lang.scope import Context
from ostiary.model.lookups import Facts, LookupFailed, Question
from ostiary.model.request import Request, Route
from ostiary.model.result import Action, PolicyRef, Status
from ostiary.model.values import Json
from ostiary.tools.installed.reach import GatewayReach
from ostiary.tools.planning.children import child_of
from ostiary.tools.planning.writes import PlannedWrite, creation_by_controller
from ostiary.tools.recording.format import RecordingEntry
from ostiary.tools.replaying.recorded_facts import RecordedFacts
from ostiary.tools.replaying.tripwires import holds_redacted, wired

# Both sets get one clock and the same chance, so that a mutation which uses them does not seem to change.
_SEED = os.urandom(32)
_LONGEST_MESSAGE = 1000


class Objection(Struct, frozen=True, gc=False):
    """What one rule says of a request about a workload, or about an object that it creates."""

    policy: PolicyRef
    rule: str
    operation: str
    kind: str
    message: str


class SetOutcome(Struct):
    decisions: list[Decision] = []  # one for each request
    denials: list[Objection] = []
    violations: list[Objection] = []  # that are let through
    doubts: list[Objection] = []  # of the policies that lacked something; these have no other cause


class ReviewCost(Struct):
    reviews: int = 0
    seconds: float = 0
    lookups: int = 0


class SetJudge:
    def __init__(self, snapshot: Snapshot, facts: Facts, reach: GatewayReach, now: float) -> None:
        self.cost = ReviewCost()
        self.tried: set[tuple[PolicyRef, str]] = set()  # the rules that gave a verdict
        self._facts, self._reach, self._now = facts, reach, now
        self._whole = snapshot.fast()
        self._unfused = snapshot.fast(groups=())
        # The API server enforces these whatever the gateway's settings.
        self._native = self._unfused.where(lambda policy, _: policy.ref.group == NATIVE_GROUP)
        self._warm: set[Route] = set()

    def judge(self, write: PlannedWrite) -> SetOutcome:
        outcome = SetOutcome()
        first, *others = write.requests
        self._review(first, write.recorded, outcome)
        parent: Json = None if first.route.subresource else outcome.decisions[0].object
        while child := child_of(parent, self._facts):
            self._review(creation_by_controller(child, parent["kind"]), write.recorded, outcome)
            parent = outcome.decisions[-1].object
        for request in others:
            self._review(request, write.recorded, outcome)
        return outcome

    def _review(self, request: Request, recorded: RecordingEntry | None, outcome: SetOutcome) -> None:
        is_covered = self._reach.covers(
            self._context(request, _WatchedFacts(self._facts, recorded), recorded)
        )
        snapshot = self._whole if is_covered else self._native
        if request.route not in self._warm:  # The first review on a route prepares its rules.
            self._warm.add(request.route)
            self._admit(snapshot, request, _WatchedFacts(self._facts, recorded), recorded)
        facts, started = _WatchedFacts(self._facts, recorded), time.thread_time()
        admission, decision = self._admit(snapshot, request, facts, recorded)
        self.cost.seconds += time.thread_time() - started - facts.seconds
        self.cost.reviews += 1
        self.cost.lookups += len(facts.asked)
        self.tried.update(
            (ref, rule) for ref, rule, status in admission.statuses() if status is not Status.SKIP
        )
        if recorded and holds_redacted(recorded):
            tripwired = Request(wired(request.raw, facts.trip))
            self._admit(
                self._unfused if is_covered else snapshot, tripwired, facts.with_tripwires(), recorded
            )
        _note(outcome, request.route, decision, facts.doubts)

    def _admit(
        self, snapshot: Snapshot, request: Request, facts: "_WatchedFacts", recorded: RecordingEntry | None
    ) -> tuple[Admission, Decision]:
        facts.admission = admission = Admission(snapshot, self._context(request, facts, recorded))
        return admission, admission.finish()

    def _context(self, request: Request, facts: Facts, recorded: RecordingEntry | None) -> Context:
        return Context(request, facts, recorded.time if recorded else self._now, _SEED)


class _WatchedFacts:
    """Notes, for one review, the time that lookups take and the policies that lacked an answer."""

    def __init__(self, facts: Facts, recorded: RecordingEntry | None) -> None:
        self.admission: Admission | None = None
        self.doubts: dict[PolicyRef, str] = {}
        self.asked: set[Question] = set()
        self.seconds = 0.0
        self._facts = RecordedFacts(recorded, facts) if recorded else facts
        self._is_wired = False

    def answer(self, question: Question) -> Json:
        self.asked.add(question)
        started = time.thread_time()
        try:
            found = self._facts.answer(question)
        except LookupFailed as error:
            if "not found" not in str(error):  # The gateway would be told the same.
                self._doubt(f"a lookup failed here: {error}")
            raise
        finally:
            self.seconds += time.thread_time() - started
        return wired(found, self.trip) if self._is_wired else found

    def with_tripwires(self) -> "_WatchedFacts":
        self._is_wired = True
        return self

    def trip(self) -> None:
        self._doubt("it reads a value that the recording has redacted")

    def _doubt(self, why: str) -> None:
        if self.admission and self.admission.running.name:
            self.doubts.setdefault(self.admission.running, why)


def _note(outcome: SetOutcome, route: Route, decision: Decision, doubts: dict[PolicyRef, str]) -> None:
    outcome.decisions.append(decision)
    outcome.doubts += [_cause(policy, "", route.operation, route.kind, why) for policy, why in doubts.items()]
    for result in decision.results:
        if result.status in (Status.FAIL, Status.ERROR, Status.WARN) and result.policy not in doubts:
            message = f"error: {result.message}" if result.status is Status.ERROR else result.message
            cause = _cause(
                result.policy, result.rule, route.operation, route.kind, message[:_LONGEST_MESSAGE]
            )
            (outcome.denials if Action.DENY in result.actions else outcome.violations).append(cause)


_cause = lru_cache(maxsize=1024)(Objection)  # Many workloads have one cause, and it is kept for each.
