import os
from pathlib import Path

import pytest

from tests.support.command import ostiary
from tests.support.control_plane import ControlPlane
from tests.support.needs import ROOT, program
from tests.support.scripted_webhook import scripted_webhook


@pytest.fixture(scope="module")
def plane():
    with ControlPlane() as plane:
        yield plane


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with (
        scripted_webhook(tmp_path_factory.mktemp("validate")) as validator,
        scripted_webhook(tmp_path_factory.mktemp("mutate")) as mutator,
    ):
        yield validator, mutator


@pytest.fixture
def run(plane, tmp_path, monkeypatch):
    """Runs `ostiary` as in a checkout. `out` has both streams."""
    (tmp_path / "manifests").symlink_to(ROOT / "manifests")
    (tmp_path / "small.yaml").write_text(
        "gateway: {replicas: 1, workers: 1, screen: {settlingTime: 50ms}}\ncontroller: {replicas: 1}\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(program("helm")).parent), prepend=os.pathsep)
    monkeypatch.setenv("KUBECONFIG", str(plane.kubeconfig))
    monkeypatch.setenv("OSTIARY_TIMEOUT", "90s")
    monkeypatch.setenv("OSTIARY_SAMPLES", "4")

    def run(*words, code=0):
        done = ostiary(*words)
        print(done.out + done.err)
        assert code in (None, done.code)
        return done.out + done.err

    return run
