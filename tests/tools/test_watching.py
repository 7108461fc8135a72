import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from ostiary.tools.suites.runner import find_suite_files
from ostiary.tools.suites.watching import SuiteWatch
from ostiary_gateway.files.changes import stamp
from tests.support.command import ostiary, write
from tests.support.samples import side_file


@pytest.fixture(autouse=True)
def two_policies(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ostiary("new", "a")
    ostiary("new", "b", "--dialect=gatekeeper")


def append(path, text="# more\n"):
    with open(path, "a") as file:
        file.write(text)


def test_only_the_suites_that_read_a_changed_file_are_due():
    watch = SuiteWatch(stamp)

    def due():
        return [suite.parts[0] for suite in watch.due(find_suite_files([Path()]))]

    assert (due(), due()) == (["a", "b"], [])
    for file in (
        "a/policy.yaml",
        "a/tests/bad.yaml",
        "a/tests/kyverno-test.yaml",
        "b/template.yaml",
        "b/tests/good.yaml",
    ):
        append(file)
        assert due() == [file[0]], file
    append("a/notes.yaml")
    assert due() == []

    write(Path("c/cluster.yaml"), side_file("ClusterResource", spec={"crds": ["crd.yaml"]}))
    write(
        Path("c/kyverno-test.yaml"), side_file("Test", Policies=["../a"], clusterResources=["cluster.yaml"])
    )
    assert due() == ["c"]
    for file in ("a/added.yaml", "c/crd.yaml"):
        append(file)
        assert due() == ["c"], file
    shutil.rmtree("c")
    Path("b/constraint.yaml").unlink()
    assert due() == ["b"]


def test_the_command_goes_on_after_a_broken_file_until_ctrl_c():
    command = [sys.executable, "-m", "ostiary", "test", ".", "--watch"]
    interruptible = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)  # noqa: E731
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=interruptible) as watcher:

        def next_run():
            text = ""
            while "Watching" not in text:
                text += watcher.stdout.readline() or pytest.fail(text)
            return text

        def save(text):
            Path("draft").write_text(text)
            Path("draft").rename("a/policy.yaml")

        try:
            assert "4 tests passed" in next_run()
            good = Path("a/policy.yaml").read_text()
            save("a: [")
            assert "not valid YAML" in next_run()
            save(good)
            assert "2 tests passed and 0 tests failed\n\nRan 1 of 2 suites" in next_run()
        finally:
            watcher.send_signal(signal.SIGINT)
    assert watcher.returncode == 130
