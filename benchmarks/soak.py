"""Ten minutes of load on the PSS set, with every policy recompiled every five seconds."""

import os
import re
import urllib.request
from pathlib import Path

from benchmarks.driving import report_errors, scratch, validation_cases, write_policies
from benchmarks.harness import PSS_SET, Report
from ostiary.documents.files import read_documents
from ostiary.model.values import JsonObject
from ostiary_loadtest.generator_process import LoadGenerator
from ostiary_loadtest.job import Job
from ostiary_loadtest.local_gateway import local_gateway
from ostiary_loadtest.measurement import measure
from ostiary_loadtest.samples import Samples
from ostiary_loadtest.schedule import Load, Profile
from ostiary_loadtest.traffic.mix import cluster_samples

_RELOAD_SECONDS = 5


def run(report: Report) -> None:
    seconds = int(os.environ.get("SOAK_SECONDS", "600"))
    report.section(
        f"The PSS set at 20,000 a minute of the mix for {seconds} s, reloaded every {_RELOAD_SECONDS} s"
    )
    policies = [document.body for document in read_documents([PSS_SET])]
    cases = validation_cases([PSS_SET], cluster_samples(1000))
    load = Load(profile=Profile.SOAK, per_second=20_000 / 60, seconds=seconds)
    with scratch() as folder, LoadGenerator() as generator:
        path = _write_revision(folder, policies, 0)

        def revise(_load: Load, clock: float, _samples: Samples) -> None:
            if round(clock) % _RELOAD_SECONDS == 1:
                _write_revision(folder, policies, round(clock))

        with local_gateway([path], ["--workers=2"]) as gateway:
            result = measure(generator, Job(gateway.endpoint, load, cases), gateway.pid, revise).run
            with urllib.request.urlopen(f"{gateway.metrics_url}/metrics") as page:
                loads = re.findall(r'ostiary_policy_loads_total\{outcome="ok"\} (\S+)', page.read().decode())
    memory = result.resources
    assert memory is not None
    report.figure("reloads", float(loads[0]) - 1, at_least=0.9 * seconds // _RELOAD_SECONDS)
    report_errors(report, result)
    report.figure("p99", result.latency_ms.p99, "ms")
    report.figure("memory at its peak", memory.memory_mib, "MiB", at_most=152)
    report.figure("memory growth, second quarter to last", memory.memory_growth_mib, "MiB", at_most=3)


def _write_revision(folder: Path, policies: list[JsonObject], revision: int) -> Path:
    """Give each policy a check that always holds and was never seen before, so that no cache has it."""
    check = {"expression": f"object.kind != 'Revision{revision}'"}
    revised = [
        each | {"spec": each["spec"] | {"validations": [*each["spec"]["validations"], check]}}
        for each in policies
    ]
    return write_policies(folder / "policies.json", revised)
