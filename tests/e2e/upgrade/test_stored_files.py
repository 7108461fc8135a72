"""The files that the last release wrote open whole in this one."""

import json
import subprocess

from tests.support.builds import PythonBuild
from tests.support.cluster_cases import forbid_labels, pod
from tests.support.command import write
from tests.support.gateway import review_of, serving

BENCH = ("--rate=20/s", "--duration=1s", "--warmup=0s", "--workers=1", "--mix=pods", "--reviews=20")


def run(build, *words):
    return subprocess.run([*build.program, *map(str, words)], capture_output=True, text=True)


def test_a_recording_that_both_releases_added_to_is_replayed_whole_by_each(release, tmp_path):
    old = write(tmp_path / "old.yaml", forbid_labels("bad"))
    new = write(tmp_path / "new.yaml", forbid_labels("worse"))
    builds = (release, PythonBuild())
    for build in builds:
        with serving(old, "--workers=1", f"--record={tmp_path}/recording", program=build.program) as gateway:
            for labels in ({}, {"bad": "1"}, {"worse": "1"}, {"worse": "2"}):
                gateway.validate(review_of(pod(**labels)))
    for build in builds:
        done = run(build, "replay", tmp_path / "recording", "--policies", new, "-o", "json")
        assert (done.returncode, done.stderr) == (1, "")
        report = json.loads(done.stdout)
        changed = {name: change["reviews"] for name, change in report["changes"].items()}
        assert (report["reviews"], changed) == (8, {"denied": 4, "allowed": 2, "patched": 0})


def test_a_bench_report_of_the_last_release_is_a_baseline(release, tmp_path):
    policy, baseline = write(tmp_path / "policy.yaml", forbid_labels("bad")), tmp_path / "baseline.json"
    run(release, "bench", policy, *BENCH, f"--json={baseline}")
    before = json.loads(baseline.read_text())["run"]
    done = run(PythonBuild(), "bench", policy, *BENCH, f"--baseline={baseline}", "--json=-")
    details = {check["name"]: check["detail"] for check in json.loads(done.stdout)["checks"]}
    for name, figure in (
        ("p50", before["latency_ms"]["p50"]),
        ("p99", before["latency_ms"]["p99"]),
        ("CPU", before["resources"]["cpu_ms_per_request"]),
        ("memory", before["resources"]["memory_mib"]),
    ):
        assert f"was {figure:.2f} " in details[f"baseline {name}"]
