"""What the gateway's benchmarks share: cases with their verdicts, policies of their own, and wrk."""

import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import orjson

from benchmarks.harness import Report
from ostiary.documents.files import read_documents
from ostiary.model.values import JsonObject
from ostiary_loadtest.answers import UID_LENGTH
from ostiary_loadtest.job import Case
from ostiary_loadtest.oracle import Oracle
from ostiary_loadtest.report import Run
from ostiary_loadtest.traffic.mix import Sample

_WRK_SCRIPT = """
local requests, position = {}, 0
function init(arguments)
  for body in io.lines(arguments[1]) do
    requests[#requests + 1] = wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body)
  end
end
function request()
  position = position % #requests + 1
  return requests[position]
end
"""


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="ostiary-benchmark-") as folder:
        yield Path(folder)


def validation_cases(paths: Sequence[Path], samples: Sequence[Sample]) -> list[Case]:
    requests = [sample.review["request"] for sample in samples]
    return Oracle(read_documents(paths)).cases(requests, {"validate": "/validate"})


def pod_policy(name: str, expression: str, **spec: object) -> JsonObject:
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    usual = {
        "matchConstraints": {"resourceRules": [rule]},
        "validationActions": ["Deny"],
        "validations": [{"expression": expression}],
    }
    metadata = {"name": name}
    return {
        "apiVersion": "policies.kyverno.io/v1",
        "kind": "ValidatingPolicy",
        "metadata": metadata,
        "spec": usual | spec,
    }


def write_policies(path: Path, policies: Sequence[JsonObject]) -> Path:
    """Replace the file at once, so that a gateway never reads half of it."""
    draft = path.with_name(f".{path.name}")
    draft.write_bytes(orjson.dumps({"apiVersion": "v1", "kind": "List", "items": policies}))
    return draft.replace(path)


def report_errors(report: Report, run: Run) -> None:
    report.figure("errors and wrong verdicts", run.errors, at_most=0)
    for fault in run.faults:
        print(f"    {fault.count:,} {fault.outcome}, such as {fault.example}")


def wrk(
    port: int, cases: Sequence[Case], seconds: int, connections: int = 64, path: str = "/validate"
) -> float:
    """Reviews a second, with each connection sending its next as soon as it has an answer."""
    with scratch() as folder:
        bodies = (case.head + b"%0*d" % (UID_LENGTH, number) + case.tail for number, case in enumerate(cases))
        (folder / "bodies").write_bytes(b"\n".join(bodies))
        (folder / "script.lua").write_text(_WRK_SCRIPT)
        url = f"https://127.0.0.1:{port}{path}?timeout=10s"
        flags = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=10s", f"--script={folder}/script.lua"]
        output = subprocess.check_output(["wrk", *flags, url, "--", folder / "bodies"], text=True)
    rate = re.search(r"Requests/sec:\s*([0-9.]+)", output)
    if rate is None or "Non-2xx" in output or "Socket errors" in output:
        raise RuntimeError(f"wrk met errors:\n{output}")
    return float(rate[1])
