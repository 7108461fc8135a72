"""What an installation runs: this checkout, another release, or with `make image` a built image."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from tests.support.needs import ROOT

IMAGE_VARIABLE = "OSTIARY_TESTED_IMAGE"


class Launch(NamedTuple):
    """One container of one Pod."""

    pod: str
    container: dict  # as the chart wrote it
    flags: list[str]  # the test's, which come after the chart's
    sockets: Path  # the folder that the Pod's containers share
    kubeconfig: Path  # of the Pod's ServiceAccount
    namespace: str


class PythonBuild(NamedTuple):
    """Containers are plain processes of the Python in which Ostiary is installed."""

    python: Path = Path(sys.executable)
    chart: Path = ROOT / "manifests/chart"

    @property
    def program(self):
        return (self.python, "-m", "ostiary")

    def start(self, launch, log):
        words = [
            word.replace("/run/ostiary", str(launch.sockets)).replace("$(POD_IP)", "127.0.0.1")
            for word in launch.container["args"]
        ]
        account = [] if words[0] == "worker" else [f"--kubeconfig={launch.kubeconfig}"]
        return subprocess.Popen(
            [*self.program, *words, *account, *launch.flags],
            env={**os.environ, "POD_NAME": launch.pod},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )


def build_under_test():
    if folder := os.environ.get(IMAGE_VARIABLE):
        from tests.image.containers import ImageBuild

        return ImageBuild(Path(folder))
    return PythonBuild()
