"""Lays out a report's line plots, for the page's template to draw as SVG."""

import math
from collections.abc import Sequence

from msgspec import Struct

from ostiary_loadtest.report import Report

WIDTH, HEIGHT = 420, 190
_TICKS = 5

Points = Sequence[tuple[float, float]]


class Line(Struct, frozen=True):
    name: str
    points: Points  # in pixels


class Plot(Struct, frozen=True):
    title: str
    x_label: str
    lines: list[Line]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    target: float | None  # its height, if it is in view


def plots_of(report: Report) -> list[Plot]:
    run, target = report.run, report.targets.p99_ms
    windows = [(window.start_seconds, window) for window in run.timeline]
    latency = {
        name: [(at, getattr(w.latency_ms, name)) for at, w in windows] for name in ("p50", "p99", "max")
    }
    nines = [(-math.log10(1 - share), milliseconds) for share, milliseconds in run.distribution]
    nine_ticks = [(n, f"{100 * (1 - 10**-n):.8g}%") for n in range(max(1, math.ceil(nines[-1][0])) + 1)]
    rates = {"offered": [(at, w.per_second) for at, w in windows]}
    if run.errors:
        width = windows[1][0] - windows[0][0] if len(windows) > 1 else run.load.seconds
        rates["errors"] = [(at, w.errors / width) for at, w in windows]
    plots = [
        _plot("Latency over time, ms", "seconds", latency, target),
        _plot("Latency by percentile, ms", "share of requests", {"latency": nines}, target, nine_ticks),
        _plot("Requests a second", "seconds", rates),
    ]
    if memory := [(at, w.memory_mib) for at, w in windows if w.memory_mib is not None]:
        plots.append(_plot("Memory, MiB", "seconds", {"webhook": memory}))
    if report.search:
        steps = sorted((step.per_second * 60, step.p99_ms) for step in report.search.steps)
        plots.append(_plot("p99 by rate, ms", "requests a minute", {"p99": steps}, target))
    return plots


def _plot(
    title: str,
    x_label: str,
    series: dict[str, list[tuple[float, float]]],
    target: float | None = None,
    x_ticks: Sequence[tuple[float, str]] = (),
) -> Plot:
    every = [point for points in series.values() for point in points]
    highest = max((y for _, y in every), default=0.0)
    shown = target if target is not None and target <= 10 * highest else None
    x_ticks = x_ticks or _ticks(max((x for x, _ in every), default=0.0))
    y_ticks = _ticks(max(highest, shown or 0.0))

    def across(x: float) -> float:
        return round(WIDTH * x / x_ticks[-1][0], 1)

    def down(y: float) -> float:
        return round(HEIGHT * (1 - y / y_ticks[-1][0]), 1)

    return Plot(
        title,
        x_label,
        [Line(name, [(across(x), down(y)) for x, y in points]) for name, points in series.items()],
        [(across(x), label) for x, label in x_ticks],
        [(down(y), label) for y, label in y_ticks],
        None if shown is None else down(shown),
    )


def _ticks(highest: float) -> list[tuple[float, str]]:
    """Round numbers from zero to just past the highest."""
    highest = highest or 1.0
    power = 10.0 ** math.floor(math.log10(highest / _TICKS))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor * _TICKS >= highest)
    return [(n * step, f"{n * step:,.8g}") for n in range(math.ceil(highest / step) + 1)]
