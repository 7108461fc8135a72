"""The gateway at three times its capacity, and with a few reviews that wait on a slow lookup."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from benchmarks.driving import pod_policy, scratch, validation_cases, write_policies, wrk
from benchmarks.harness import PSS_SET, Report, interleave
from ostiary_loadtest.answers import case_of
from ostiary_loadtest.generator_process import LoadGenerator
from ostiary_loadtest.job import Job, RequestOutcome
from ostiary_loadtest.local_gateway import local_gateway
from ostiary_loadtest.measurement import Measurement, measure
from ostiary_loadtest.schedule import Load
from ostiary_loadtest.traffic.mix import pod_samples

_CAPACITY = 300
_CALM_RATE = 50
_CALM_SECONDS, _SURGE_SECONDS, _AFTER_SECONDS = 10, 20, 15
_LOOKUP_SECONDS = 0.2


def run(report: Report) -> None:
    with scratch() as folder:
        _three_times_capacity(report, folder)
        _slow_lookups(report, folder)


def _three_times_capacity(report: Report, folder: Path) -> None:
    report.section("Three times the capacity of a costly policy set, for 20 s")
    cases = validation_cases([PSS_SET], pod_samples(200))  # The costly policies allow everything.
    count, capacity = 8, 0.0
    for _ in range(4):
        if capacity:
            count = max(1, round(count * capacity / _CAPACITY))
        costly = _costly_policies(folder, count)
        with local_gateway([PSS_SET, costly]) as gateway:
            capacity = wrk(gateway.endpoint.port, cases, 3, connections=16)
        if abs(capacity / _CAPACITY - 1) < 0.15:
            break
    report.figure("capacity", capacity, "/s", at_least=0.8 * _CAPACITY, at_most=1.2 * _CAPACITY)

    # A calm stream runs throughout and shows the recovery; a second one brings the rest for a while.
    calm_load = Load(per_second=_CALM_RATE, seconds=_CALM_SECONDS + _SURGE_SECONDS + _AFTER_SECONDS)
    surge_load = Load(
        per_second=3 * capacity - _CALM_RATE, seconds=_SURGE_SECONDS, warmup_seconds=0, connections=400
    )
    with local_gateway([PSS_SET, costly]) as gateway, ThreadPoolExecutor() as threads:
        running = threads.submit(_offer, Job(gateway.endpoint, calm_load, cases), None)
        time.sleep(_CALM_SECONDS)
        surge, surge_began = _offer(Job(gateway.endpoint, surge_load, cases), gateway.pid)
        calm, calm_began = running.result()

    faults = {
        outcome: sum(each.samples.faults().get(outcome, 0) for each in (calm, surge))
        for outcome in RequestOutcome
    }
    wrong = faults[RequestOutcome.WRONG] + faults[RequestOutcome.FAILED_OPEN]
    report.figure("evaluated during the surge", surge.run.per_second + _share_of(calm, surge), "/s")
    report.figure("shed", faults[RequestOutcome.UNEVALUATED])
    report.figure("wrong or wrongly allowed", wrong, at_most=0)
    report.figure("unanswered", sum(faults.values()) - wrong - faults[RequestOutcome.UNEVALUATED], at_most=0)
    slowest = max(each.run.latency_ms.max for each in (calm, surge))
    report.figure("the slowest answer, of a 10 s deadline", slowest, "ms", at_most=10_000)
    report.figure("the generator's lag at p99", surge.run.lag_ms.p99, "ms", at_most=500)
    assert surge.run.resources is not None
    memory = surge.run.resources
    report.figure("memory at its peak", memory.memory_mib, "MiB")
    report.figure(
        "memory growth, second quarter to last",
        memory.memory_growth_mib,
        "MiB",
        at_most=round(0.05 * memory.memory_mib, 1),
    )

    usual = calm.samples.latency_where(calm.samples.due, lambda due: due < _CALM_SECONDS - 3).p99
    troubled = [w for w in calm.run.timeline if w.errors or w.latency_ms.p90 > 2 * usual]
    recovered = calm_began + max((window.start_seconds + 1 for window in troubled), default=0)
    report.figure("p99 before the surge", usual, "ms")
    report.figure(
        "until each second's p90 stays within twice that",
        max(0.0, recovered - surge_began - _SURGE_SECONDS),
        "s",
        at_most=5,
    )


def _share_of(calm: Measurement, surge: Measurement) -> float:
    """The calm stream's right answers a second, while the surge lasted."""
    return _CALM_RATE - calm.run.errors / surge.run.load.seconds


def _costly_policies(folder: Path, count: int) -> Path:
    numbers = list(range(30))
    expression = f"{numbers}.all(a, {numbers}.all(b, a * b + size(object.metadata.name) > 0))"
    policies = [pod_policy(f"costly-{number}", expression) for number in range(count)]
    return write_policies(folder / "costly.json", policies)


def _offer(job: Job, pid: int | None) -> tuple[Measurement, float]:
    """Return the measurement, and when its schedule began."""
    beginnings: list[float] = []
    with LoadGenerator() as generator:
        measured = measure(
            generator, job, pid, lambda _load, clock, _: beginnings.append(time.monotonic() - clock)
        )
    return measured, min(beginnings)


def _slow_lookups(report: Report, folder: Path) -> None:
    report.section("The PSS set at 20,000 a minute, with 2% of reviews waiting 200 ms on a lookup")
    samples = pod_samples(1000)
    plain = validation_cases([PSS_SET], samples)
    waiting = set(range(0, len(samples), 50))
    mixed = list(plain)
    for index in waiting:
        request = samples[index].review["request"] | {"namespace": "looked-up"}
        mixed[index] = case_of(request, "/validate", plain[index].allowed)
    load = Load(per_second=20_000 / 60, seconds=6, warmup_seconds=1)
    errors, waits = [], []
    with _slow_service() as url, LoadGenerator() as generator:
        condition = {"name": "marked", "expression": "request.namespace == 'looked-up'"}
        policy = pod_policy(
            "asks", f"http.Get('{url}/' + object.metadata.name).ok", matchConditions=[condition]
        )
        with local_gateway(
            [PSS_SET, write_policies(folder / "asks.json", [policy])], [f"--allow-http={url}"]
        ) as gateway:

            def p99_of_others(with_lookups: bool) -> float:
                measured = measure(generator, Job(gateway.endpoint, load, mixed if with_lookups else plain))
                taken = measured.samples
                errors.append(measured.run.errors)
                if with_lookups:
                    waits.append(taken.latency_where(taken.case, lambda case: case in waiting).p50)
                return taken.latency_where(taken.case, lambda case: case not in waiting).p99

            p99 = interleave(
                {"with": lambda: p99_of_others(True), "without": lambda: p99_of_others(False)}, 3
            )
    report.check(
        "every verdict is right, and the 2% did wait",
        not any(errors) and min(waits) >= 1000 * _LOOKUP_SECONDS,
    )
    report.figure("p99 with no lookups", p99["without"], "ms")
    report.figure("p99 of the others", p99["with"], "ms")
    report.figure("their ratio", p99["with"] / p99["without"], at_most=2)


class _SlowHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        time.sleep(_LOOKUP_SECONDS)
        body = b'{"ok": true}'
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        """Keep the figures readable."""


@contextmanager
def _slow_service() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), _SlowHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
