import subprocess

import pytest

from tests.support.builds import PythonBuild
from tests.support.needs import ROOT, missing, oldest_and_newest_python, program, python_of
from tests.support.packages import install

RELEASE = "382561c"


@pytest.fixture(scope="package")
def release(tmp_path_factory):
    """The last release, installed with the dependencies that it pinned."""
    source = tmp_path_factory.mktemp("release")
    archive = subprocess.run([program("git"), "-C", ROOT, "archive", RELEASE], capture_output=True)
    if archive.returncode:
        missing(f"needs the commit {RELEASE}; run `git fetch --unshallow`")
    subprocess.run(["tar", "-x", "-C", source], input=archive.stdout, check=True)
    python = python_of(oldest_and_newest_python()[0])
    installed = install(f"{source}[bench]", source / ".venv", python, source / "requirements-dev.txt")
    return PythonBuild(installed, source / "manifests/chart")
