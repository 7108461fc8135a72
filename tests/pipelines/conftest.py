import pytest

from tests.support.command import write
from tests.support.samples import NEEDS_TEAM, pod


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The working folder, with one policy, and one file whose second Pod violates it from line 12."""
    write(tmp_path / "policies/team.yaml", NEEDS_TEAM)
    pods = write(tmp_path / "manifests/pods.yaml", pod("good", team="shop"), pod("bad"))
    assert pods.read_text().splitlines()[10:12] == ["---", "apiVersion: v1"]
    monkeypatch.chdir(tmp_path)
    return tmp_path
