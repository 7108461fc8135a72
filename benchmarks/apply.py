"""`ostiary apply` on the PSS set: its CPU per Pod against the `kyverno` program's, and its memory as a job grows."""

import json
import re
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from textwrap import indent

from benchmarks.harness import PSS_SET, Report, interleave
from ostiary.documents.files import read_documents
from ostiary.documents.yaml_writer import dump_yaml
from ostiary.model.values import JsonObject
from ostiary_loadtest.traffic.mix import pod_samples
from tests.differential.programs import kyverno_apply, offline, ostiary_apply

# CPU per Pod is the difference between two runs, which leaves out start-up. Kyverno is given fewer Pods.
_OURS, _KYVERNOS = (2_000, 20_000), (5, 25)
_COMPARED, _POLICIES = 20, 16
# A child's peak in `wait4` starts from its parent's, so the child reports its own.
_MEASURED = (
    "import sys; from ostiary.cli.main import main; main(sys.argv[1:]);"
    "print(open('/proc/self/status').read(), file=sys.stderr)"
)


def run(report: Report) -> None:
    report.section("`apply` on the PSS set, against `kyverno apply`; a tenth of the Pods violate it")
    pods = [sample.manifest for sample in pod_samples(_OURS[0])]
    policies = [document.body for document in read_documents([PSS_SET])]
    ours, theirs = (each(policies, pods[:_COMPARED]).statuses for each in (ostiary_apply, kyverno_apply))
    is_whole = len(ours) == _POLICIES * _COMPARED and "fail" in ours.values()
    report.check(f"both give the same {len(ours)} results", is_whole and ours == theirs)
    with tempfile.TemporaryDirectory() as name:
        manifests = _Manifests(Path(name), pods)
        peaks: dict[int, float] = {}

        def run_ours(count: int) -> None:
            peaks[count] = _peak_mib(manifests.documents(count), count)

        def run_kyverno(count: int) -> None:
            done = offline("kyverno", "apply", PSS_SET, "-r", manifests.documents(count))
            if f"to {count} resource(s)" not in done.stdout or "error: 0" not in done.stdout:
                raise RuntimeError(done.stdout + done.stderr)

        figures = interleave(
            {"kyverno": _ms_per_pod(run_kyverno, _KYVERNOS), "ours": _ms_per_pod(run_ours, _OURS)}, rounds=2
        )
        report.figure("kyverno: CPU per Pod", figures["kyverno"], "ms")
        report.figure("Ostiary: CPU per Pod", figures["ours"], "ms")
        report.figure("kyverno / Ostiary", figures["kyverno"] / figures["ours"], "x", at_least=300)

        report.section(f"`apply`'s peak memory, at {_OURS[0]:,} and {_OURS[1]:,} Pods")
        _show_memory(report, "one file of documents", [peaks[count] for count in _OURS])
        for label, write, flags, is_piped in (
            ("a YAML List, with reports", manifests.yaml_list, ["--policy-report"], False),
            (
                "a JSON List on standard input, with reports",
                manifests.json_list,
                ["--output-format=json"],
                True,
            ),
            ("a folder", manifests.folder, [], False),
        ):
            _show_memory(report, label, [_peak_mib(write(count), count, flags, is_piped) for count in _OURS])


class _Manifests:
    """The same Pods over and over, in each form that kubectl reads or writes."""

    def __init__(self, folder: Path, pods: list[JsonObject]) -> None:
        self._folder = folder
        self._pods = pods
        self._texts = list(map(dump_yaml, pods))

    def documents(self, count: int) -> Path:
        return self._write("pods.yaml", "---\n".join(_repeated(self._texts, count)))

    def yaml_list(self, count: int) -> Path:
        items = _repeated([f"-{indent(text, '  ')[1:]}" for text in self._texts], count)
        return self._write("list.yaml", f"apiVersion: v1\nitems:\n{''.join(items)}kind: List\n")

    def json_list(self, count: int) -> Path:
        items = _repeated([indent(json.dumps(pod, indent=4), " " * 8) for pod in self._pods], count)
        text = '{"apiVersion": "v1", "items": [\n' + ",\n".join(items) + '\n], "kind": "List"}\n'
        return self._write("list.json", text)

    def folder(self, count: int) -> Path:
        (self._folder / str(count)).mkdir()
        for number, text in enumerate(_repeated(self._texts, count)):
            self._write(f"{count}/pod-{number}.yaml", text)
        return self._folder / str(count)

    def _write(self, name: str, text: str) -> Path:
        (self._folder / name).write_text(text)
        return self._folder / name


def _repeated(texts: list[str], count: int) -> list[str]:
    return [texts[number % len(texts)] for number in range(count)]


def _ms_per_pod(run_on: Callable[[int], None], counts: tuple[int, int]) -> Callable[[], float]:
    def seconds(count: int) -> float:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        run_on(count)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    few, many = counts
    return lambda: (seconds(many) - seconds(few)) / (many - few) * 1000


def _peak_mib(path: Path, count: int, flags: Sequence[str] = (), is_piped: bool = False) -> float:
    command = [
        sys.executable,
        "-c",
        _MEASURED,
        "apply",
        str(PSS_SET),
        "-r",
        "-" if is_piped else str(path),
        *flags,
    ]
    with tempfile.TemporaryFile() as output:
        piped = path.read_bytes() if is_piped else b""
        done = subprocess.run(command, input=piped, stdout=output, stderr=subprocess.PIPE, check=True)
        output.seek(max(output.seek(0, 2) - 200, 0))
        end = output.read().decode(errors="replace").replace('"', "").rpartition("pass:")[2]
    # Each policy gives each Pod one result.
    if sum(map(int, re.findall(r"\d+", end))) != count * _POLICIES or b"Error" in done.stderr:
        raise RuntimeError(f"not every Pod was judged: {end}{done.stderr.decode()}")
    return int(done.stderr.partition(b"VmHWM:")[2].split()[0]) / 1024


def _show_memory(report: Report, label: str, peaks: list[float]) -> None:
    report.figure(f"{label}: {peaks[0]:.0f} and {peaks[1]:.0f} MiB", peaks[1] / peaks[0], "x", at_most=1.5)
