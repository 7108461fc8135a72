"""Runs the commands of docs/tutorial.md, as they stand on the page, and looks for the output that it shows."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.api_client import wait_for
from tests.support.control_plane import ControlPlane
from tests.support.installation import Installation
from tests.support.needs import ROOT, program

pytestmark = pytest.mark.cluster

PAGE = (ROOT / "docs/tutorial.md").read_text()
STEPS = re.findall(r"```sh\n(.*?)```\s*(?:```text\n(.*?)```)?", PAGE, re.DOTALL)


def test_the_tutorial_leads_from_nothing_to_an_enforced_policy(tmp_path):
    assert "ostiary new" in STEPS[0][0]
    assert len(STEPS) == PAGE.count("```sh")
    folders = [str(Path(path).parent) for path in (sys.executable, program("kubectl"))]
    with ControlPlane() as plane, Installation(plane, namespace="ostiary", values={}):
        wait_for(lambda: plane.api.get("v1", "ServiceAccount", "default", "default"), "the default account")
        environment = os.environ | {
            "PATH": os.pathsep.join((*folders, os.environ["PATH"])),
            "KUBECONFIG": str(plane.kubeconfig),
        }
        for commands, shown in STEPS:
            script = ["bash", "-euo", "pipefail", "-c", commands]
            done = subprocess.run(
                script, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300
            )
            printed = done.stdout + done.stderr
            assert done.returncode == ("# exits with 1" in commands), commands + printed
            assert [line for line in shown.splitlines() if line not in printed] == [], printed
