"""A load test in words and tables, for a terminal and for the HTML report."""

from collections.abc import Sequence
from typing import TextIO

from ostiary_loadtest.report import PolicyCost, Report, RuleFigures, ScreenShares
from ostiary_loadtest.samples import Samples, percentiles
from ostiary_loadtest.schedule import Load, Profile, rate_at

_SHOWN_COSTS = 5
_LOG_EVERY_SECONDS = 10

Table = tuple[str, Sequence[str], Sequence[Sequence[str]]]  # a title, headings and rows


class LiveProgress:
    """One line, rewritten each second on a terminal; elsewhere, a line every ten seconds."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._seen = 0

    def __call__(self, load: Load, clock: float, samples: Samples) -> None:
        second = round(clock)
        if second == 0:
            self._seen = 0
        elif self._stream.isatty() or second % _LOG_EVERY_SECONDS == 0:
            recent, self._seen = percentiles(samples.latency[self._seen :]), len(samples)
            line = (
                f"{second:>4}/{load.seconds:g} s  {per_minute(rate_at(load, min(clock, load.seconds)))}  "
                f"{len(samples):,} done  p50 {recent.p50:.2f} ms  p99 {recent.p99:.2f} ms  "
                f"{len(samples) - samples.outcome.count(0):,} errors"
            )
            print(
                *(("\r\x1b[K", line) if self._stream.isatty() else (line, "\n")),
                sep="",
                end="",
                file=self._stream,
            )
            self._stream.flush()

    def clear(self) -> None:
        if self._stream.isatty():
            print("\r\x1b[K", end="", file=self._stream, flush=True)


def per_minute(per_second: float) -> str:
    return f"{per_second * 60:,.0f}/min"


def rule_name(rule: RuleFigures) -> str:
    return f"{rule.policy}, rule {rule.rule}" if rule.rule else rule.policy


def describe(report: Report) -> list[str]:
    """What was tested, and how."""
    load, reviews = report.run.load, report.reviews
    checked = {reviews: "every verdict checked", 0: "answers checked for validity only"}.get(
        report.verdicts_checked, f"the verdicts of {report.verdicts_checked:,} checked"
    )
    lines = [
        f"{report.subject}: {load.profile} at {per_minute(load.per_second)} for {load.seconds:g} s",
        f"Traffic: {report.traffic}; {reviews:,} distinct reviews, {checked}",
    ]
    if unmatched := report.unmatched_policies:
        more = f" and {len(unmatched) - _SHOWN_COSTS} more" if len(unmatched) > _SHOWN_COSTS else ""
        lines.append(f"Not tested, since no review matches them: {', '.join(unmatched[:_SHOWN_COSTS])}{more}")
    if screen := report.screen:
        kept = _percent(screen.screened + screen.unmatched)
        lines.append(f"Screen: a cluster would keep {kept} of these writes from the gateway")
    if load.profile is Profile.RAMP:
        missed = (w for w in report.run.timeline if w.errors or w.latency_ms.p99 > report.targets.p99_ms)
        if first := next(missed, None):
            lines.append(f"The ramp first missed the target at {per_minute(first.per_second)}")
    return lines


def tables(report: Report) -> list[Table]:
    run, used = report.run, report.run.resources
    latency = [
        f"{each:.2f} ms"
        for each in (run.latency_ms.p50, run.latency_ms.p99, run.latency_ms.p999, run.latency_ms.max)
    ]
    resources = [f"{used.cores:.2f} cores", f"{used.memory_mib:.0f} MiB"] if used else ["-", "-"]
    steps = [
        [
            per_minute(step.per_second),
            f"{step.p99_ms:.2f} ms",
            f"{step.errors:,}",
            "held" if step.held else "generator too slow" if step.generator_limited else "missed",
        ]
        for step in (report.search.steps if report.search else ())
    ]
    policies, rules = _costs(report.costliest)
    slowest = [
        [r.policy, r.rule or "-", f"{r.mean_seconds * 1e6:,.1f} µs", f"{r.evaluations:,}", f"{r.errors:,}"]
        for r in report.rules[:_SHOWN_COSTS]
    ]
    every: list[Table] = [
        ("Rates tried", ("rate", "p99", "errors", "result"), steps),
        (
            "Result",
            ("requests", "rate", "p50", "p99", "p99.9", "max", "errors", "CPU", "memory"),
            [[f"{run.requests:,}", per_minute(run.per_second), *latency, f"{run.errors:,}", *resources]],
        ),
        ("Errors", ("error", "count", "first"), [[f.outcome, f"{f.count:,}", f.example] for f in run.faults]),
        ("Costliest policies", ("policy", "kind", "share", "mean", "evaluations", "in lookups"), policies),
        ("Costliest rules", ("policy", "rule", "share", "mean", "evaluations"), rules),
        ("Slowest rules per evaluation", ("policy", "rule", "mean", "evaluations", "errors"), slowest),
        (
            "In a cluster",
            ("writes", "share", "gateway"),
            _screen_rows(report.screen) if report.screen else [],
        ),
        (
            "Checks",
            ("check", "result", "detail"),
            [[check.name, "ok" if check.passed else "FAILED", check.detail] for check in report.checks],
        ),
    ]
    return [table for table in every if table[2]]


def to_text(report: Report) -> str:
    parts = ["\n".join(describe(report))]
    for title, headings, rows in tables(report):
        lines = [headings, *rows]
        widths = [max(len(line[column]) for line in lines) for column in range(len(headings))]
        aligned = ("  " + "  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
        parts.append("\n".join((title, *aligned)))
    failed = ", ".join(check.name for check in report.checks if not check.passed)
    return "\n\n".join((*parts, f"FAILED: {failed}" if failed else "PASSED"))


def _percent(share: float) -> str:
    return f"{round(share * 100, 1):g}%"


def _screen_rows(screen: ScreenShares) -> list[list[str]]:
    rows = (
        ("pass the screen", screen.screened, "not called"),
        ("are of a kind or an operation that no rule is about", screen.unmatched, "not called"),
        (
            "pass the screen, but an audit or a trigger needs the review",
            screen.observed,
            "called; cannot block",
        ),
        ("are of a kind that a rule mutates", screen.mutated, "called"),
        ("break a rule, or meet one that is not screened", screen.judged, "called"),
    )
    return [[f"that {writes}", _percent(share), gateway] for writes, share, gateway in rows if share]


def _costs(policies: list[PolicyCost]) -> tuple[list[list[str]], list[list[str]]]:
    total = sum(policy.seconds for policy in policies) or 1.0

    def figures(seconds: float, mean_seconds: float, evaluations: int) -> list[str]:
        return [f"{seconds / total:.0%}", f"{mean_seconds * 1e6:,.1f} µs", f"{evaluations:,}"]

    rules = [(policy, rule) for policy in policies for rule in policy.rules]
    rules.sort(key=lambda pair: -pair[1].seconds)
    return (
        [
            [
                p.policy,
                p.kind,
                *figures(p.seconds, p.mean_seconds, p.evaluations),
                f"{p.lookup_seconds / (p.seconds or 1):.0%}",
            ]
            for p in policies[:_SHOWN_COSTS]
        ],
        [
            [p.policy, r.rule or "-", *figures(r.seconds, r.mean_seconds, r.evaluations)]
            for p, r in rules[:_SHOWN_COSTS]
        ],
    )
