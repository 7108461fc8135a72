"""Runs Helm on Ostiary's release."""

import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from ostiary.cluster.installation import Installation
from ostiary.documents.yaml_writer import dump_yaml
from ostiary.model.errors import OstiaryError
from ostiary.model.values import JsonObject


class HelmRelease(Struct, frozen=True):
    where: Installation
    kubeconfig: str | None
    context: str | None
    chart: str = ""
    overrides: Sequence[str] = ()  # the user's --values and --set, as Helm takes them

    def install(self, adopted: JsonObject, stage: JsonObject, *, shadow: bool) -> None:
        """Later values win: those `adopted` from the old engine, the release's own, `stage`, and the user's."""
        if not self.chart:
            raise OstiaryError("give the chart with --chart, or run this in a checkout of Ostiary")
        listed = self._run("list", "--short", "--deployed", "--failed", f"--filter=^{self.where.name}$")
        own = self._run("get", "values", self.where.name, "--output=yaml") if listed.strip() else ""
        with tempfile.TemporaryDirectory() as folder:
            layers = []
            for number, text in enumerate((dump_yaml(adopted), own, dump_yaml(stage))):
                (path := Path(folder, f"{number}.yaml")).write_text(text)
                layers.append(f"--values={path}")
            mode = f"--set=gateway.shadow={str(shadow).lower()}"
            release = ("--", self.where.name, self.chart)
            self._run("upgrade", "--install", "--create-namespace", *layers, *self.overrides, mode, *release)

    def uninstall(self) -> None:
        self._run("uninstall", self.where.name, "--ignore-not-found")

    def _run(self, *words: str) -> str:
        cluster = {
            "--namespace": self.where.namespace,
            "--kubeconfig": self.kubeconfig,
            "--kube-context": self.context,
        }
        command = [helm_program(), *(f"{flag}={value}" for flag, value in cluster.items() if value), *words]
        done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        if done.returncode:
            raise OstiaryError(f"`helm {words[0]}` failed: {done.stderr.strip().removeprefix('Error: ')}")
        return done.stdout


def printed_command(words: Sequence[str], context: str | None) -> str:
    """For the user to paste. Without its context it might delete from another cluster."""
    return shlex.join([*words, *([f"--context={context}"] if context else ())])


def helm_program() -> str:
    if (found := shutil.which("helm")) is None:
        raise OstiaryError("this needs the program `helm`; install it")
    return found
