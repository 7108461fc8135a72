"""Renders the Helm chart as the release `gate` in the namespace `door`."""

import functools
import subprocess

import yaml

from tests.support.needs import ROOT, program

CHART = ROOT / "manifests/chart"


def helm(*words):
    return subprocess.run([program("helm"), *map(str, words)], capture_output=True, text=True)


@functools.cache
def render(*settings):
    values = (f"--set={each}" for each in ("crds.install=true", *settings))
    done = helm("template", "gate", CHART, "--namespace=door", *values)
    assert done.returncode == 0, done.stderr
    return [each for each in yaml.load_all(done.stdout, yaml.CSafeLoader) if each]


def of_kind(kind, *settings):
    return {each["metadata"]["name"]: each for each in render(*settings) if each["kind"] == kind}
