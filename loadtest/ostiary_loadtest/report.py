"""The result of a load test. Users store its JSON as a baseline, so fields are only ever added, with defaults."""

from pathlib import Path

import msgspec
from msgspec import Struct

from ostiary.documents.files import read_text
from ostiary.model.errors import InputError, Origin
from ostiary_loadtest.samples import Percentiles
from ostiary_loadtest.schedule import Load
from ostiary_loadtest.targets import Targets

FORMAT = "ostiary-bench/1"


class FailureCount(Struct, frozen=True):
    outcome: str
    count: int
    example: str


class Window(Struct, frozen=True):
    """The requests that were due in one stretch of a run."""

    start_seconds: float
    per_second: float
    errors: int
    latency_ms: Percentiles
    memory_mib: float | None = None


class ResourceUsage(Struct, frozen=True):
    """Of the webhook's processes together."""

    cores: float
    cpu_ms_per_request: float
    memory_mib: float  # at its peak
    memory_growth_mib: float  # from the run's second quarter to its last


class Run(Struct, frozen=True, kw_only=True):
    load: Load
    requests: int
    per_second: float  # of right answers
    faults: list[FailureCount]
    latency_ms: Percentiles  # from when each request was due
    service_ms: Percentiles  # from when it was sent
    lag_ms: Percentiles  # between the two: the generator's part
    generator_cores: float  # of its busiest process
    resources: ResourceUsage | None
    timeline: list[Window]
    distribution: list[tuple[float, float]]  # a share of the requests, and their greatest latency in ms
    tenths: list[Percentiles]  # of the run, which show its noise

    @property
    def errors(self) -> int:
        return sum(fault.count for fault in self.faults)


class Check(Struct, frozen=True):
    name: str
    passed: bool
    detail: str


class RuleCost(Struct, frozen=True):
    rule: str
    seconds: float
    evaluations: int
    mean_seconds: float


class PolicyCost(Struct, frozen=True):
    kind: str
    policy: str
    seconds: float
    evaluations: int
    mean_seconds: float
    rules: list[RuleCost] = []
    lookup_seconds: float = 0.0  # the part of `seconds` that was spent waiting


class RuleFigures(Struct, frozen=True):
    """As the gateway counted them, with the warm-up."""

    kind: str
    policy: str
    rule: str
    evaluations: int
    errors: int
    mean_seconds: float


class ScreenShares(Struct, frozen=True):
    """What a cluster would do with the traffic's writes. The first two never reach the gateway."""

    unmatched: float = 0.0  # no rule is about the resource and operation
    screened: float = 0.0
    observed: float = 0.0  # passes the screen, but a rule that blocks nothing has to see it
    mutated: float = 0.0
    judged: float = 0.0  # does not pass the screen


class Step(Struct, frozen=True):
    """One rate that the search tried."""

    per_second: float
    p99_ms: float
    errors: int
    held: bool
    generator_limited: bool


class Search(Struct, frozen=True):
    max_per_second: float  # 0 if no rate held
    generator_limited: bool  # so the webhook's own limit may be higher
    steps: list[Step]


class Report(Struct, frozen=True, kw_only=True):
    format: str = FORMAT
    passed: bool
    started: str
    subject: str
    traffic: str
    verdicts_checked: int  # how many of the distinct reviews; the others' answers need only be valid
    reviews: int
    targets: Targets
    checks: list[Check]
    run: Run
    costliest: list[PolicyCost] = []
    search: Search | None = None
    rules: list[RuleFigures] = []  # the slowest per evaluation first
    unmatched_policies: list[str] = []
    screen: ScreenShares | None = None


def to_json(report: Report) -> bytes:
    return msgspec.json.format(msgspec.json.encode(report)) + b"\n"


def read_report(path: str | Path) -> Report:
    remedy = "write one with `ostiary bench --json FILE`"
    try:
        body = msgspec.json.decode(read_text(path))
        version = body.get("format") if isinstance(body, dict) else None
        if version == FORMAT:
            return msgspec.convert(body, Report)
    except msgspec.DecodeError as error:
        raise InputError(f"is not a load test's report ({error}); {remedy}", Origin(str(path))) from None
    if str(version).startswith("ostiary-bench/"):
        raise InputError(f"has the format {version}, which needs a later Ostiary", Origin(str(path)))
    raise InputError(f"is not a load test's report; {remedy}", Origin(str(path)))
