"""The Dockerfile's own steps, run in a plain folder. `make image` builds and tests the real image."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ostiary_loadtest.traffic.mix import pod_samples
from tests.support.gateway import serving
from tests.support.needs import ROOT, missing

pytestmark = pytest.mark.lengthy


def instructions():
    text = (ROOT / "Dockerfile").read_text().replace("\\\n", " ")
    return [line.split(None, 1) for line in text.splitlines() if line and not line.startswith("#")]


def run(command, folder, environment):
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode and "Retrying (" in done.stderr:
        missing("needs a package index")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """Run the build under a folder that stands for `/`. Gives that folder, and the environment."""
    root = tmp_path_factory.mktemp("image")
    (root / "bin").mkdir()
    (root / "bin/python").symlink_to(Path(sys.base_prefix, "bin", "python3"))
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("PYTHON", "VIRTUAL", "OSTIARY"))
    }
    environment["PATH"] = f"{root}/bin:{os.defpath}"
    folder = root
    for word, text in instructions():
        rest = re.sub(r"(?<![\w.])/(source|wheels|opt)\b", lambda found: f"{root}{found[0]}", text)
        if word == "WORKDIR":
            folder = Path(rest)
            folder.mkdir()
        elif word == "COPY" and rest.startswith("--from="):
            _, source, target = rest.split()
            assert source == target, "a virtual environment cannot be moved"
        elif word == "COPY":
            *sources, target = rest.split()
            for source in sources:
                if (ROOT / source).is_dir():
                    shutil.copytree(
                        ROOT / source, folder / target, ignore=shutil.ignore_patterns("__pycache__")
                    )
                else:
                    shutil.copy(ROOT / source, folder / target)
        elif word in ("ARG", "ENV"):
            name, _, value = rest.partition("=")
            environment[name] = value.replace("$PATH", environment["PATH"])
        elif word == "RUN":
            run(["sh", "-c", rest], folder, environment)
        else:
            assert word in ("FROM", "USER", "EXPOSE", "ENTRYPOINT", "CMD")
    shutil.rmtree(folder)  # The last stage has no source.
    return root, environment


def assert_serves_the_starter_policies(root, environment):
    entry_point = json.loads(dict(instructions())["ENTRYPOINT"])
    assert shutil.which(entry_point[0], path=environment["PATH"]) == f"{root}/opt/ostiary/bin/ostiary"
    with serving(env=environment, program=entry_point) as gateway:
        verdicts = [gateway.validate(sample.review)["allowed"] for sample in pod_samples(2, violating=0.5)]
    assert verdicts == [True, False]


def test_the_image_serves_as_a_user_that_is_not_root(image, monkeypatch):
    monkeypatch.chdir(image[0] / "bin")
    assert_serves_the_starter_policies(*image)
    assert int(dict(instructions())["USER"].partition(":")[0]) > 0


def test_the_image_has_no_load_generator_and_says_so(image):
    done = subprocess.run(["ostiary", "bench"], env=image[1], capture_output=True, text=True)
    assert (done.returncode, "needs the bench extra" in done.stderr) == (1, True), done.stderr
