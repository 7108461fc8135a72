"""How long `ostiary apply` takes on one policy and one Pod, against a bare start of Python."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.harness import CORPUS, Report, interleave

_POLICIES = {
    "classic": "best-practices/disallow-latest-tag/disallow-latest-tag.yaml",
    "CEL": "best-practices-vpol/disallow-latest-tag/disallow-latest-tag.yaml",
}
_POD = """\
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  containers: [{name: web, image: "nginx:1.27"}]
"""


def run(report: Report) -> None:
    report.section("Start-up: `apply` on one policy and one Pod, with byte code cached")
    with tempfile.TemporaryDirectory() as folder:
        # An installed package has its byte code; a checkout may be forbidden to write any.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = folder
        pod = Path(folder, "pod.yaml")
        pod.write_text(_POD)
        commands = {
            name: [sys.executable, "-m", "ostiary", "apply", str(CORPUS / "policies" / path), "-r", str(pod)]
            for name, path in _POLICIES.items()
        }
        for name, command in commands.items():  # This also fills the caches of byte code.
            report.check(
                f"the {name} policy passes the Pod", b"pass: 0" not in subprocess.check_output(command)
            )
        bare = {"bare": [sys.executable, "-c", "pass"]}
        figures = interleave(
            {name: _milliseconds(each) for name, each in (bare | commands).items()}, rounds=11
        )
    report.figure("python -c pass", figures["bare"], "ms")
    for name in commands:
        report.figure(f"apply, {name} policy", figures[name], "ms")
        report.figure(
            f"apply, {name} policy, against a bare start", figures[name] / figures["bare"], "x", at_most=25
        )


def _milliseconds(command: list[str]) -> Callable[[], float]:
    def measure() -> float:
        started = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        return (time.perf_counter() - started) * 1e3

    return measure
