"""Replay's memory: ten times the reviews must not need more of it."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import msgspec

from benchmarks.harness import PSS_SET, Report
from ostiary.tools.recording.entries import make_entry
from ostiary.tools.recording.segments import SegmentWriter
from ostiary_loadtest.traffic.mix import pod_samples


def run(report: Report) -> None:
    report.section("Replay: Pod creations under the PSS set, a tenth of them newly denied")
    requests = [sample.review["request"] for sample in pod_samples(500)]
    lines = [
        msgspec.json.encode(make_entry(0, "/validate", each, True, (), each["object"], {})) + b"\n"
        for each in requests
    ]
    peaks = []
    for count in (10_000, 100_000):
        with tempfile.TemporaryDirectory() as folder:
            writer = SegmentWriter(Path(folder), 1 << 32)
            for number in range(count):
                writer.append(lines[number % len(lines)])
            writer.close()
            seconds, peak, output, progress = _replay(folder)
        peaks.append(peak)
        report.check(
            f"{count:,} reviews are replayed, with progress shown",
            f"Replayed {count:,}" in output and "%" in progress,
        )
        report.figure(f"{count:,} reviews: time", seconds, "s")
        report.figure(f"{count:,} reviews: peak memory", peak, "MiB")
    report.figure("memory at ten times the reviews", peaks[1] / peaks[0], at_most=1.1)


def _replay(folder: str) -> tuple[float, float, str, str]:
    # A child's peak in `wait4` starts from its parent's, so the child reports its own.
    code = "import sys; from ostiary.cli.main import main; main(sys.argv[1:]); print(open('/proc/self/status').read())"
    started = time.monotonic()
    command = [sys.executable, "-c", code, "replay", folder, "--policies", os.fspath(PSS_SET)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    peak = int(done.stdout.partition("VmHWM:")[2].split()[0]) / 1024
    return time.monotonic() - started, peak, done.stdout, done.stderr
