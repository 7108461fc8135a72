"""Every request of a run, kept exactly, and its percentiles."""

import math
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct

from ostiary_loadtest.job import Batch, RequestOutcome

# In seconds: when it was due, from then to its answer, and from then to its sending.
COLUMNS = ("due", "latency", "lag", "outcome", "case")


class Percentiles(Struct, frozen=True):
    """In milliseconds."""

    p50: float = 0.0
    p90: float = 0.0
    p99: float = 0.0
    p999: float = 0.0
    max: float = 0.0


def percentile(ordered: Sequence[float], share: float) -> float:
    """The smallest sample that at least this share of them do not exceed."""
    return ordered[max(0, math.ceil(round(share * len(ordered), 9)) - 1)] if ordered else 0.0


def percentiles(seconds: Iterable[float]) -> Percentiles:
    ordered = sorted(seconds)
    return Percentiles(*(round(1000 * percentile(ordered, share), 3) for share in (0.5, 0.9, 0.99, 0.999, 1)))


class Samples:
    def __init__(self) -> None:
        self.due, self.latency, self.lag, self.outcome, self.case = (array("d") for _ in COLUMNS)
        self.examples: dict[RequestOutcome, str] = {}

    def __len__(self) -> int:
        return len(self.due)

    def add(self, batch: Batch) -> None:
        rows = array("d", batch.rows)
        for offset, name in enumerate(COLUMNS):
            getattr(self, name).extend(rows[offset :: len(COLUMNS)])
        self.examples = {RequestOutcome(code): text for code, text in batch.examples.items()} | self.examples

    def faults(self) -> dict[RequestOutcome, int]:
        return {
            RequestOutcome(int(code)): count for code, count in sorted(Counter(self.outcome).items()) if code
        }

    def latency_where(self, column: Sequence[float], wanted: Callable[[float], bool]) -> Percentiles:
        return percentiles(
            seconds for seconds, value in zip(self.latency, column, strict=True) if wanted(value)
        )

    def windows(self, width: float, count: int) -> list[list[int]]:
        """The requests' positions, by the window in which they were due."""
        windows: list[list[int]] = [[] for _ in range(count)]
        for position, due in enumerate(self.due):
            windows[min(int(due / width), count - 1)].append(position)
        return windows
