"""Counts kept in plain lists, which are cheap to add to and simple to sum."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import TypeAlias

from ostiary_proto.series import BUCKETS, KindLabels

# By name and label values. A histogram's last label is a bucket's index, or "sum".
Counts: TypeAlias = defaultdict[tuple[str, ...], float]
# How many fell in each bucket, how many above them all, and their sum.
Histogram: TypeAlias = list[float]


class ReviewOutcome(IntEnum):
    ALLOWED = 0
    DENIED = 1
    PATCHED = 2
    SHED = 3
    TIMEOUT = 4
    FAILED = 5


UNEVALUATED = ("shed", "timeout", "failed")


def new_counts() -> Counts:
    return defaultdict(float)


def add_up(parts: Iterable[Mapping[tuple[str, ...], float]]) -> Counts:
    total = new_counts()
    for part in parts:
        for key, value in part.items():
            total[key] += value
    return total


def select(counts: Counts, name: str) -> dict[tuple[str, ...], float]:
    """One name's counts, by their label values."""
    return {key[1:]: value for key, value in counts.items() if key[0] == name}


class FrontCounts:
    """What the front counts itself. Queues add to their histograms directly."""

    def __init__(self) -> None:
        self.counts = new_counts()
        self._kinds = KindLabels()
        self._reviews: dict[tuple[str, str, str], list[Histogram]] = {}

    def histograms(self, webhook: str, kind: str, operation: str) -> list[Histogram]:
        """One for each ReviewOutcome."""
        key = (webhook, self._kinds.label(kind), operation)
        if key not in self._reviews:
            self._reviews[key] = [[0.0] * (len(BUCKETS) + 2) for _ in ReviewOutcome]
        return self._reviews[key]

    def read(self) -> Counts:
        counts = self.counts.copy()
        for labels, histograms in self._reviews.items():
            for outcome, (*buckets, total) in zip(ReviewOutcome, histograms, strict=True):
                if any(buckets):
                    series = ("reviews", *labels, outcome.name.lower())
                    counts[(*series, "sum")] = total
                    counts.update({(*series, str(at)): count for at, count in enumerate(buckets) if count})
        return counts
