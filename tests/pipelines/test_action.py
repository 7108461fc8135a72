"""The Action and the release workflow. No GitHub runner is here, so the Action's steps run in plain bash."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from tests.support.command import write
from tests.support.needs import ROOT, oldest_and_newest_python, program
from tests.support.samples import pod

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


@pytest.fixture
def action(project, tmp_path_factory):
    """Runs the last step as a runner would, and gives its exit code, its output and its log."""
    temporary = tmp_path_factory.mktemp("runner")
    (temporary / "ostiary").symlink_to(Path(sys.executable).parents[1])
    step = ACTION["runs"]["steps"][-1]

    def run(**given):
        inputs = {
            name: given.get(name.replace("-", "_"), each.get("default"))
            for name, each in ACTION["inputs"].items()
        }
        environment = {
            name: inputs[re.fullmatch(r"\${{ inputs\.(\S+) }}", text)[1]]
            for name, text in step["env"].items()
        }
        runner = {"RUNNER_TEMP": temporary, "GITHUB_ACTION_PATH": ROOT, "GITHUB_OUTPUT": temporary / "output"}
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        done = subprocess.run(command, env=os.environ | environment | runner, capture_output=True, text=True)
        assert done.stderr == ""
        return done.returncode, (temporary / "output").read_text().splitlines()[-1], done.stdout

    return run


def actionlint(folder):
    subprocess.run([program("git"), "init", "-q", folder], check=True)
    command = [program("actionlint"), f"-shellcheck={program('shellcheck')}"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_the_workflows_and_the_docs_example_pass_actionlint(tmp_path):
    shutil.copytree(ROOT / ".github", tmp_path / ".github")
    shutil.copy(ROOT / "action.yml", tmp_path)
    (example,) = re.findall(r"```yaml\n(on:.*?)```", (ROOT / "docs/ci.md").read_text(), re.S)
    example = re.sub(r"uses: OWNER/ostiary@\S+", "uses: ./", example)
    (tmp_path / ".github/workflows/example.yml").write_text(example)
    done = actionlint(tmp_path)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    (tmp_path / ".github/workflows/example.yml").write_text(example.replace("resources:", "resource:"))
    assert 'input "resource" is not defined' in actionlint(tmp_path).stdout


def test_the_scripts_pass_shellcheck_and_hold_no_expression():
    steps = [step["run"] for step in ACTION["runs"]["steps"] if "run" in step]
    for script in (*steps, *((ROOT / name).read_text() for name in (".github/apply.sh", ".ci/publish"))):
        assert "${{" not in script
        done = subprocess.run(
            [program("shellcheck"), "--shell=bash", "-"], input=script, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout


def test_a_release_is_tested_on_the_oldest_and_the_newest_python():
    workflow = yaml.safe_load((ROOT / ".github/workflows/release.yml").read_text())
    assert tuple(workflow["jobs"]["test"]["strategy"]["matrix"]["python"]) == oldest_and_newest_python()


def test_a_violation_is_annotated_and_saved(action):
    code, output, log = action(
        policies="policies\n",
        resources="  manifests \r\n\n",
        sarif_file="out/a.sarif",
        junit_file="out/a.xml",
    )
    assert (code, output) == (3, "result=violation")
    assert log.startswith("::error file=manifests/pods.yaml,line=12,title=needs-team/team::Pod default/bad: ")
    assert len(json.loads(Path("out/a.sarif").read_text())["runs"][0]["results"]) == 1
    assert ElementTree.parse("out/a.xml").getroot().get("failures") == "1"


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        ("--audit-warn", (0, "result=pass")),
        ("-f\nabsent.yaml", (7, "result=missing-input")),
        ("--typo", (2, "result=failed")),
    ],
)
def test_more_words_reach_the_command(action, args, expected):
    assert action(policies="policies", resources="manifests", args=args)[:2] == expected


def test_inputs_stay_text(action, project):
    name = "-$(touch made) `touch made`; touch made * \"'\\"
    (project / "policies").rename(project / name)
    write(project / f"{name}.yaml", pod("good", team="shop"))
    assert action(policies=name, resources=f"{name}.yaml", sarif_file=f"{name}.sarif")[:2] == (
        0,
        "result=pass",
    )
    assert (project / f"{name}.sarif").exists()
    assert not (project / "made").exists()


def test_the_runner_is_told_to_obey_nothing_that_the_log_quotes(action):
    Path("manifests/odd.json").write_text(json.dumps({"apiVersion": "v1", "kind": "a\n::notice::forged"}))
    log = action(policies="policies", resources="manifests")[2]
    before, _, quoted = re.fullmatch(r"(.*)::stop-commands::(\w{32})\n(.*)::\2::\n", log, re.S).groups()
    assert "::notice::forged" in quoted
    assert all(line.startswith("::error file=manifests/") for line in before.splitlines())
