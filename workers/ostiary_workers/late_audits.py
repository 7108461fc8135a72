"""A worker's side of the audits that run after the answer.

The front sends such a review twice: for the rules that can change the response, and later for the others.
"""

from collections import deque
from collections.abc import Callable, Iterable
from os import sched_yield
from time import monotonic
from typing import TypeVar

from ostiary.engine.snapshot import Snapshot
from ostiary.ir.summary import is_only_audited
from ostiary_proto import worker_pb2 as wire

_TURNS_SECONDS = 0.5

Review = TypeVar("Review")


def part_of(snapshot: Snapshot, part: wire.Part.ValueType) -> Snapshot:
    """The rules that one trip runs."""
    if part == wire.WHOLE:
        return snapshot
    return snapshot.where(lambda policy, rule: is_only_audited(policy, rule) == (part == wire.AUDITS))


def take_turns(reviews: Iterable[Review], turn: Callable[[Review], bool]) -> list[Review]:
    """Give each review a turn until `turn` says that it needs no more. Returns those to hand back.

    Nobody waits for audits, so a few rules run on all of them while their code is in the processor's caches.
    """
    waiting = deque(reviews)
    handed_back: list[Review] = []
    cutoff = monotonic() + _TURNS_SECONDS
    while waiting:
        review = waiting.popleft()
        if waiting and monotonic() > cutoff:  # The watchdog sees a runaway only in a review that runs alone.
            handed_back += waiting
            waiting.clear()
        sched_yield()  # Whoever wants this core may be holding up an answer.
        if turn(review):
            waiting.append(review)
    return handed_back
