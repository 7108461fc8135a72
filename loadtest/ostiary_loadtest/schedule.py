"""When each request is due. The schedule is fixed beforehand, and never waits for an answer."""

import heapq
import math
from collections.abc import Iterator
from enum import StrEnum

from msgspec import Struct

BURST_PERIOD = 5.0
BURST_SPREAD = 0.5


class Profile(StrEnum):
    STEADY = "steady"
    BURST = "burst"  # steady, with bursts on fresh connections on top
    RAMP = "ramp"  # from nothing up to the rate
    SOAK = "soak"  # steady for long, and memory must stay flat


class Load(Struct, frozen=True, kw_only=True):
    profile: Profile = Profile.STEADY
    per_second: float
    seconds: float
    warmup_seconds: float = 2.0
    burst_size: int = 30  # what the controller manager may send at once
    connections: int = 25  # that each process opens beforehand; the API server keeps as many idle


def arrivals(load: Load) -> Iterator[tuple[float, bool]]:
    """Yield each request's due time, negative in the warm-up, and whether it needs a fresh connection."""
    base = ((due, False) for due in (_ramp(load) if load.profile is Profile.RAMP else _steady(load)))
    return heapq.merge(base, _bursts(load)) if load.profile is Profile.BURST else base


def rate_at(load: Load, second: float) -> float:
    """Requests a second at a moment of the run, without bursts."""
    return load.per_second * second / load.seconds if load.profile is Profile.RAMP else load.per_second


def _steady(load: Load) -> Iterator[float]:
    first = -math.floor(load.warmup_seconds * load.per_second)
    return (number / load.per_second for number in range(first, _count(load.seconds * load.per_second)))


def _ramp(load: Load) -> Iterator[float]:
    yield from _steady(Load(per_second=load.per_second / 10, seconds=0, warmup_seconds=load.warmup_seconds))
    for number in range(_count(load.seconds * load.per_second / 2)):
        yield math.sqrt(2 * number * load.seconds / load.per_second)


def _bursts(load: Load) -> Iterator[tuple[float, bool]]:
    for burst in range(math.ceil(load.seconds / BURST_PERIOD)):
        for number in range(load.burst_size):
            yield burst * BURST_PERIOD + BURST_SPREAD * number / load.burst_size, True


def _count(requests: float) -> int:
    """At least one, since a run that measured nothing would meet every target."""
    return max(math.ceil(round(requests, 6)), 1) if requests else 0
