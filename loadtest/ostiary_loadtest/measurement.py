"""Runs one job, and sums up what was measured."""

import math
from collections.abc import Callable
from statistics import median

from msgspec import Struct

from ostiary_loadtest import usage
from ostiary_loadtest.generator_process import LoadGenerator
from ostiary_loadtest.job import Job
from ostiary_loadtest.report import FailureCount, ResourceUsage, Run, Window
from ostiary_loadtest.samples import Samples, percentile, percentiles
from ostiary_loadtest.schedule import Load
from ostiary_loadtest.usage import Usage

_MAX_WINDOWS = 240
# Reading a gateway's memory takes over 10 ms of CPU. Done each second, that alone would set its p99.
_USAGE_SAMPLES = 12
_MAX_USAGE_SECONDS = 7
_DISTRIBUTION_STEPS_PER_NINE = 12

Progress = Callable[[Load, float, Samples], None]


class Measurement(Struct, frozen=True):
    run: Run
    samples: Samples


def measure(
    generator: LoadGenerator, job: Job, pid: int | None = None, progress: Progress | None = None
) -> Measurement:
    """`pid` is the webhook's process, if it is on this machine. `progress` is called once a second."""
    samples = Samples()
    usages: list[Usage] = []
    generator_cores, second = 0.0, -1
    usage_seconds = min(max(int(job.load.seconds // _USAGE_SAMPLES), 1), _MAX_USAGE_SECONDS)
    for batch in generator.run(job):
        samples.add(batch)
        if batch.last:
            generator_cores = max(generator_cores, batch.cpu_seconds / batch.clock)
        if batch.last or round(batch.clock) > second:
            second = round(batch.clock)
            if pid and (batch.last or second % usage_seconds == 0):
                usages.append(usage.measure(pid, batch.clock))
            if progress and not batch.last:
                progress(job.load, batch.clock, samples)
    return Measurement(summarize(job.load, samples, usages, generator_cores), samples)


def summarize(load: Load, samples: Samples, usages: list[Usage], generator_cores: float) -> Run:
    faults = samples.faults()
    ended = max(map(sum, zip(samples.due, samples.latency, strict=True)), default=0.0)
    ordered = sorted(samples.latency)
    steps = int(math.log10(max(len(ordered), 1)) * _DISTRIBUTION_STEPS_PER_NINE)
    shares = [1 - 10 ** (-step / _DISTRIBUTION_STEPS_PER_NINE) for step in range(steps + 1)]
    return Run(
        load=load,
        requests=len(samples),
        per_second=round((len(samples) - sum(faults.values())) / max(load.seconds, ended), 2),
        faults=[
            FailureCount(outcome.name.lower().replace("_", " "), count, samples.examples.get(outcome, ""))
            for outcome, count in faults.items()
        ],
        latency_ms=percentiles(ordered),
        service_ms=percentiles(whole - lag for whole, lag in zip(samples.latency, samples.lag, strict=True)),
        lag_ms=percentiles(samples.lag),
        generator_cores=round(generator_cores, 3),
        resources=_resources(usages, len(samples)),
        timeline=_timeline(load, samples, usages),
        distribution=[(round(share, 8), round(1000 * percentile(ordered, share), 3)) for share in shares],
        tenths=[
            percentiles(samples.latency[position] for position in window)
            for window in samples.windows(load.seconds / 10, 10)
            if window
        ],
    )


def _resources(usages: list[Usage], requests: int) -> ResourceUsage | None:
    if len(usages) < 2 or not usages[-1].memory_mib:
        return None
    cpu_seconds = usages[-1].cpu_seconds - usages[0].cpu_seconds
    sizes = [each.memory_mib for each in usages]
    quarter = max(1, len(sizes) // 4)
    return ResourceUsage(
        round(cpu_seconds / max(usages[-1].clock - usages[0].clock, 1e-3), 3),
        round(1000 * cpu_seconds / max(requests, 1), 4),
        max(sizes),
        round(median(sizes[-quarter:]) - median(sizes[quarter : 2 * quarter]), 1),
    )


def _timeline(load: Load, samples: Samples, usages: list[Usage]) -> list[Window]:
    width = math.ceil(load.seconds / _MAX_WINDOWS)
    memory = {int(max(each.clock, 0) / width): each.memory_mib for each in usages}
    return [
        Window(
            number * width,
            round(len(window) / min(width, load.seconds - number * width), 1),
            sum(1 for position in window if samples.outcome[position]),
            percentiles(samples.latency[position] for position in window),
            memory.get(number),
        )
        for number, window in enumerate(samples.windows(width, math.ceil(load.seconds / width)))
        if window
    ]
