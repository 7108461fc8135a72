"""An installed wheel, and an install from a git URL, do the main job outside the checkout."""

import os
import shutil
import subprocess

import pytest

from ostiary_loadtest.traffic.mix import pod_samples
from tests.support.gateway import serving
from tests.support.needs import ROOT, oldest_and_newest_python, python_of
from tests.support.packages import install, repository_in, uv


@pytest.fixture(scope="module")
def requirements(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    repository_in(folder / "source")
    uv(
        "build", folder / "source", f"--out-dir={folder}/dist"
    )  # from a source distribution, as an index has it
    (wheel,) = folder.glob("dist/*.whl")
    return {"wheel": wheel, "git": f"git+file://{folder}/source"}


@pytest.mark.parametrize(
    ("source", "version"), list(zip(("git", "wheel"), oldest_and_newest_python(), strict=True))
)
def test_it_serves_and_runs_the_examples(requirements, source, version, tmp_path, monkeypatch):
    ostiary = install(requirements[source], tmp_path / "venv", python_of(version)).with_name("ostiary")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    with serving("--workers=1", env=environment, program=[ostiary]) as gateway:
        verdicts = [gateway.validate(sample.review)["allowed"] for sample in pod_samples(2, violating=0.5)]
    assert verdicts == [True, False]
    done = subprocess.run(
        [ostiary, "test", "examples", "--require-tests"], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
