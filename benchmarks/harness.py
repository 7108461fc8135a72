"""Times contenders in turn, and reports medians against their targets."""

import os
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SHARED = Path(os.environ.get("OSTIARY_SHARED", ROOT.parent / "shared"))
CORPUS = SHARED / "corpus"
PSS_SET = CORPUS / "kyverno/docs/perf-testing/v1.18.1/policies/vpol-pss-baseline.yaml"


@dataclass(frozen=True)
class Figure:
    """One measurement per round."""

    rounds: Sequence[float]

    @property
    def median(self) -> float:
        return statistics.median(self.rounds)

    def __truediv__(self, other: "Figure") -> "Figure":
        """Divide round by round, so that a slow spell touches both sides."""
        return Figure([mine / theirs for mine, theirs in zip(self.rounds, other.rounds, strict=True)])

    def __mul__(self, factor: float) -> "Figure":
        return Figure([value * factor for value in self.rounds])


def interleave(contenders: Mapping[str, Callable[[], float]], rounds: int = 5) -> dict[str, Figure]:
    """Call each contender once a round, in an order that alternates. Each returns its own measurement."""
    measured: dict[str, list[float]] = {name: [] for name in contenders}
    for number in range(rounds):
        for name in reversed(list(contenders)) if number % 2 else contenders:
            measured[name].append(contenders[name]())
    return {name: Figure(values) for name, values in measured.items()}


def microseconds_each(work: Callable[[], object], items: int = 1, least: float = 0.2) -> Callable[[], float]:
    """Make a contender of `work`, which handles `items` items a call; a round uses `least` seconds of CPU."""

    def measure() -> float:
        calls, started = 0, time.process_time()
        while (spent := time.process_time() - started) < least or not calls:
            work()
            calls += 1
        return spent / (calls * items) * 1e6

    return measure


@dataclass
class Report:
    """Prints figures as they come, and remembers the targets that were missed."""

    missed: list[str] = field(default_factory=list)

    def section(self, title: str) -> None:
        print(f"\n{title}", flush=True)

    def figure(
        self,
        label: str,
        value: Figure | float,
        unit: str = "",
        *,
        at_least: float | None = None,
        at_most: float | None = None,
    ) -> None:
        median = value.median if isinstance(value, Figure) else value
        spread = ""
        if isinstance(value, Figure) and len(value.rounds) > 1:
            spread = f"({_number(min(value.rounds))} to {_number(max(value.rounds))})"
        target = ""
        if at_least is not None:
            target += f"at least {at_least:g}: {self._outcome(label, median >= at_least)} "
        if at_most is not None:
            target += f"at most {at_most:g}: {self._outcome(label, median <= at_most)}"
        print(f"  {label:<62} {_number(median):>9} {unit:<5} {spread:<22} {target}".rstrip(), flush=True)

    def check(self, label: str, holds: bool) -> None:
        print(f"  {label:<62} {self._outcome(label, holds):>9}", flush=True)

    def _outcome(self, label: str, holds: bool) -> str:
        if not holds:
            self.missed.append(label)
        return "met" if holds else "MISSED"


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 or value == int(value) else f"{value:.3g}"
