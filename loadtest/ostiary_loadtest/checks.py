"""Holds a run against its targets, and against a baseline."""

from collections.abc import Iterator
from statistics import stdev

from ostiary_loadtest.report import Check, RuleFigures, Run, Search
from ostiary_loadtest.schedule import Profile
from ostiary_loadtest.targets import Targets
from ostiary_loadtest.text_report import per_minute, rule_name

_GENERATOR = "generator"
_REMEDY = "give it free cores, with --processes or --remote-processes"
_BUSY_CORE = 0.9
_SOAK_GROWTH = 0.05
_JITTER_MS = {"p50": 0.1, "p99": 0.5}  # what an idle machine's scheduling alone moves them by


def check_targets(run: Run, targets: Targets) -> list[Check]:
    checks = []
    latency = run.latency_ms
    for name, measured, limit in (
        ("p50", latency.p50, targets.p50_ms),
        ("p99", latency.p99, targets.p99_ms),
        ("p99.9", latency.p999, targets.p999_ms),
    ):
        if limit is not None:
            checks.append(Check(name, measured <= limit, f"{measured:.2f} ms, target {limit:g} ms"))
    wrong = sum(fault.count for fault in run.faults if fault.outcome == "wrong")
    allowed = int(targets.error_share * run.requests)
    detail = f"{run.errors:,}, target {allowed:,}"
    if run.errors > allowed:
        commonest = max(run.faults, key=lambda fault: fault.count)
        detail += f'; {commonest.count:,} are of the kind "{commonest.outcome}"'
    checks.append(Check("errors", run.errors <= allowed, detail))
    if not run.requests:
        checks.append(Check("requests", False, "none was due in the run; raise --rate or --duration"))
    checks.append(Check("verdicts", not wrong, f"{wrong:,} wrong"))
    return [*checks, *_memory_checks(run, targets), _generator_check(run, targets)]


def check_policies(
    policies: int, unmatched: int, rules: list[RuleFigures], targets: Targets
) -> Iterator[Check]:
    """A run says nothing of policies that it did not reach, or that ended in errors."""
    if policies and unmatched == policies:
        yield Check("policies", False, "none matches any review; name their objects with --traffic")
    if rules:
        worst = max(rules, key=lambda rule: rule.errors)
        holds = worst.errors <= targets.error_share * max(rule.evaluations for rule in rules)
        detail = f"{worst.errors:,} in {worst.evaluations:,} evaluations of {rule_name(worst)}"
        yield Check("rule errors", holds, detail if worst.errors else "0")


def generator_limited(run: Run, targets: Targets) -> bool:
    """Tell whether the webhook held, for all one can see, and only the generator did not."""
    failed = {check.name for check in check_targets(run, targets) if not check.passed}
    unsent = sum(fault.count for fault in run.faults if fault.outcome == "unsent")
    return _GENERATOR in failed and run.service_ms.p99 <= targets.p99_ms and run.errors == unsent


def check_baseline(run: Run, baseline: Run, tolerance: float) -> list[Check]:
    """A figure regresses when it grows by more than the tolerance, and by more than the baseline's noise."""
    checks = []
    for name, jitter in _JITTER_MS.items():
        before, now = getattr(baseline.latency_ms, name), getattr(run.latency_ms, name)
        tenths = [getattr(tenth, name) for tenth in baseline.tenths]
        # Three standard errors of the difference between two such runs.
        noise = 3 * stdev(tenths) * (2 / len(tenths)) ** 0.5 if len(tenths) > 1 else 0.0
        checks.append(_compare(name, now, before, max(tolerance * before, noise, jitter), "ms"))
    if run.resources and baseline.resources:
        cpu, memory = baseline.resources.cpu_ms_per_request, baseline.resources.memory_mib
        ticks = 50 / max(baseline.requests, 1)  # The kernel counts each process's time in steps of 10 ms.
        checks.append(
            _compare("CPU", run.resources.cpu_ms_per_request, cpu, max(tolerance * cpu, ticks), "ms")
        )
        checks.append(_compare("memory", run.resources.memory_mib, memory, tolerance * memory, "MiB"))
    return checks


def check_search(search: Search, baseline: Search | None, tolerance: float) -> list[Check]:
    found = search.max_per_second
    detail = per_minute(found) if found else "no rate held the targets"
    if search.generator_limited:
        detail = f"at least {per_minute(found)}: past that the generator was the bottleneck; {_REMEDY}"
    checks = [Check("highest rate", found > 0 and not search.generator_limited, detail)]
    if baseline:
        least = baseline.max_per_second * (1 - tolerance)
        detail = f"{per_minute(found)}, was {per_minute(baseline.max_per_second)}, may be {per_minute(least)}"
        checks.append(Check("baseline rate", found >= least, detail))
    return checks


def _compare(name: str, now: float, before: float, margin: float, unit: str) -> Check:
    detail = f"{now:.2f} {unit}, was {before:.2f} {unit}, may be {before + margin:.2f} {unit}"
    return Check(f"baseline {name}", now <= before + margin, detail)


def _memory_checks(run: Run, targets: Targets) -> Iterator[Check]:
    resources = run.resources
    if resources is None:
        if targets.memory_mib is not None:
            yield Check("memory", False, "not measured; name the webhook's process with --pid")
        return
    if targets.memory_mib is not None:
        detail = f"{resources.memory_mib:.0f} MiB, target {targets.memory_mib:.0f} MiB"
        yield Check("memory", resources.memory_mib <= targets.memory_mib, detail)
    if run.load.profile is Profile.SOAK:
        growth, limit = resources.memory_growth_mib, _SOAK_GROWTH * resources.memory_mib
        yield Check("memory growth", growth <= limit, f"{growth:+.1f} MiB, target {limit:.1f} MiB")


def _generator_check(run: Run, targets: Targets) -> Check:
    detail = f"sent {run.lag_ms.p99:.2f} ms late at p99, using {run.generator_cores:.0%} of a core"
    if run.lag_ms.p99 <= targets.p99_ms / 2 and run.generator_cores < _BUSY_CORE:
        return Check(_GENERATOR, True, detail)
    return Check(_GENERATOR, False, f"the generator was the bottleneck: it {detail}; {_REMEDY}")
