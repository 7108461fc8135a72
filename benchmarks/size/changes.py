"""The large set, the changes that are made to it, and how they are timed while other requests go on."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from benchmarks.harness import Figure, Report
from ostiary.model.values import JsonObject
from tests.support.api_client import wait_for
from tests.support.many_policies import cel_exception, cel_policy, classic_exception, classic_policy, pod

MOST_SECONDS, MOST_REVIEW_SECONDS = 2, 0.25
# Changes are tried in these. In a cluster the first tenant is screened, and the last is past the limit.
HOMES = ("team-0", "team-999")
_PAUSE_SECONDS = 1  # after each change, for the work that follows it


class Change(NamedTuple):
    """Once `document` is stored, or `removed`, the Pod `witness` is allowed or not."""

    what: str
    document: JsonObject
    witness: JsonObject
    allowed: bool
    removed: bool = False


def large_set(policies: int, exceptions: int, cluster_wide: int) -> list[JsonObject]:
    """Half of each API. Policies have a label each, tenants three policies, and the first two all the exceptions."""
    homes = (
        [""] * cluster_wide
        + [f"team-{at // 3}" for at in range(policies - cluster_wide - 3)]
        + [HOMES[1]] * 3
    )
    return [
        *(_policy(at, f"bad-{at}", home) for at, home in enumerate(homes)),
        *(_exception(at, f"other-{at}") for at in range(exceptions)),
    ]


def changes(documents: list[JsonObject], turn: int) -> Iterator[Change]:
    """Those of each `turn` can follow the last one's."""
    worse = f"worse-{turn}"
    policies = [each for each in documents if each["kind"] != "PolicyException"]
    homes = [each["metadata"].get("namespace", "") for each in policies]
    first, last = HOMES
    for at in (0, 1, homes.count("") - 1, homes.index(first) if first in homes else 2, len(homes) - 1):
        edited = _policy(at, f"{worse}-{at}", homes[at])
        yield Change("an edit to a policy", edited, pod(homes[at] or first, **{f"{worse}-{at}": "1"}), False)
    for at, home in enumerate(("", last), len(policies) + 2 * turn):
        added, witness = _policy(at, f"new-{at}", home), pod(home or first, **{f"new-{at}": "1"})
        yield Change("a new policy", added, witness, False)
    for at in (0, 1):
        number, label = len(documents) * 2 + at, {f"{worse}-{at}": "1"}
        yield Change("a new exception", _exception(number, first), pod(first, **label), True)
        yield Change("an edit to an exception", _exception(number, last), pod(last, **label), True)
        yield Change(
            "an exception's removal", _exception(number, last), pod(last, **label), False, removed=True
        )


def _policy(number: int, label: str, namespace: str) -> JsonObject:
    return (classic_policy, cel_policy)[number % 2](f"p{number}", label, namespace)


def _exception(number: int, namespace: str) -> JsonObject:
    if number % 2:
        return cel_exception(f"e{number}", "p1", f"object.metadata.namespace == '{namespace}'")
    return classic_exception(f"e{number}", "p0", namespaces=[namespace])


def time_changes(
    report: Report,
    documents: list[JsonObject],
    make: Callable[[Change], object],
    allows: Callable[[JsonObject], bool],
    turn: int = 0,
) -> None:
    """The time counts from before the change is sent."""
    seconds: dict[str, list[float]] = {}
    for change in changes(documents, turn):
        if allows(change.witness) == change.allowed:
            raise AssertionError(f"{change.what} would change nothing")
        began = time.monotonic()
        make(change)
        wait_for(lambda change=change: allows(change.witness) == change.allowed, change.what)
        seconds.setdefault(change.what, []).append(time.monotonic() - began)
        time.sleep(_PAUSE_SECONDS)
    for what, each in seconds.items():
        report.figure(f"until {what} is in force", Figure(each), "s")
    report.figure("the slowest of those", max(map(max, seconds.values())), "s", at_most=MOST_SECONDS)


@dataclass
class Attempts:
    seconds: list[float] = field(default_factory=list)
    failed: int = 0

    def report(self, report: Report, what: str, most_seconds: float | None) -> None:
        report.figure(f"of {len(self.seconds):,} {what}, those that failed", self.failed, at_most=0)
        report.figure("the slowest of them", max(self.seconds), "s", at_most=most_seconds)


@contextmanager
def meanwhile(attempt: Callable[[int], bool]) -> Iterator[Attempts]:
    """Make one attempt after another, 50 ms apart. Each is given its number."""
    attempts, done = Attempts(), threading.Event()

    def repeat() -> None:
        while not done.wait(0.05):
            began = time.monotonic()
            try:
                attempts.failed += not attempt(len(attempts.seconds))
            except Exception:
                attempts.failed += 1
            attempts.seconds.append(time.monotonic() - began)

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield attempts
    finally:
        done.set()
        thread.join()


def valid_pod(number: int) -> JsonObject:
    return pod(HOMES[number % 2], f"web-{number}", app="web")
