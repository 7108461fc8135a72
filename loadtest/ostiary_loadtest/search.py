"""Finds the highest rate that holds the targets: doubling until one fails, then halving the gap."""

from collections.abc import Callable

from ostiary_loadtest.checks import check_targets, generator_limited
from ostiary_loadtest.report import Run, Search, Step
from ostiary_loadtest.targets import Targets

_PRECISION = 1.1
_MAX_STEPS = 16
_LOWEST_PER_SECOND = 1.0


def find_max(run_at: Callable[[float], Run], first: float, targets: Targets) -> tuple[Search, Run]:
    """Return the search, and its best run; or, if none held or a verdict was wrong, its last."""
    steps: list[Step] = []
    best: Run | None = None
    held, ceiling, per_second = 0.0, None, first
    while len(steps) < _MAX_STEPS:
        run = run_at(per_second)
        failed = {check.name for check in check_targets(run, targets) if not check.passed}
        steps.append(
            Step(per_second, run.latency_ms.p99, run.errors, not failed, generator_limited(run, targets))
        )
        erring = sum(fault.count for fault in run.faults if fault.outcome == "policy error")
        if "verdicts" in failed or erring > targets.error_share * run.requests:  # No lower rate mends these.
            return Search(0.0, False, steps), run
        if failed:
            ceiling = steps[-1]
        else:
            held, best = per_second, run
        if ceiling and (ceiling.per_second <= held * _PRECISION or ceiling.per_second <= _LOWEST_PER_SECOND):
            break
        per_second = (held + ceiling.per_second) / 2 if ceiling else per_second * 2
    return Search(held, ceiling is not None and ceiling.generator_limited, steps), best or run
