"""The hooks, installed and run by the real pre-commit, with the configuration that the docs give."""

import os
import re
import shutil
import subprocess
import sys

import yaml

from tests.support.command import write
from tests.support.needs import ROOT, missing
from tests.support.packages import commit_all, repository_in
from tests.support.samples import pod, validating


def test_each_hook_passes_and_then_stops_its_fault(project, tmp_path_factory):
    source = tmp_path_factory.mktemp("hooks") / "ostiary"
    (example,) = re.findall(r"```yaml\n(repos:.*?)```", (ROOT / "docs/ci.md").read_text(), re.S)
    config = yaml.safe_load(example)
    config["repos"][0] |= {"repo": str(source), "rev": repository_in(source)}
    write(project / ".pre-commit-config.yaml", config)
    (project / "policies/team.yaml").unlink()
    shutil.copytree(ROOT / "examples/team-labels", project / "tests")
    write(project / "policies/quiet.yaml", validating("quiet", "object.metadata.name != 'worse'"))
    commit_all(project)
    environment = os.environ | {
        "PRE_COMMIT_HOME": str(source.parent / "home"),
        "PIP_CONSTRAINT": str(ROOT / "requirements-dev.txt"),
        "PIP_COMPILE": "false",
    }

    def outcomes(*words):
        subprocess.run(["git", "add", "."], check=True)
        command = [sys.executable, "-m", "pre_commit", "run", *words]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        if "Retrying (" in done.stdout:
            missing("needs a package index")
        found = dict(re.findall(r"^ostiary (\w+)\.+.*?(Passed|Failed|Skipped)$", done.stdout, re.M))
        assert done.returncode == ("Failed" in found.values()), done.stdout + done.stderr
        return found, done.stdout

    assert outcomes("--all-files")[0] == {"apply": "Passed", "lint": "Passed", "test": "Passed"}

    write(project / "manifests/new pod.yml", pod("worse"))
    found, said = outcomes()
    assert found == {"apply": "Failed", "lint": "Passed", "test": "Passed"}
    assert "policy quiet -> resource default/Pod/worse failed" in said

    write(project / "policies/quiet.yaml", validating("quiet", "object.spec.contaners == []"))
    shutil.copy(project / "tests/resources.yaml", project / "tests/patched.yaml")
    assert outcomes()[0] == {"apply": "Failed", "lint": "Failed", "test": "Failed"}
