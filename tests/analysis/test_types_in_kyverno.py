"""The check of what Kyverno refuses, held to the `kyverno` program."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from tests.analysis.typed_samples import cel, found, mutates, ruled
from tests.support.needs import program
from tests.support.samples import pod

EXPRESSIONS = Path(__file__).with_name("kyverno_expressions.txt").read_text().splitlines()
ADD_LABELS = "[JSONPatch{op: 'add', path: '/metadata/labels', value: {}}]"
MAYBE = "object.spec.?hostPID.orValue(false)"


def kyverno_says(tmp_path, policy):
    (tmp_path / "policy.yaml").write_text(json.dumps(policy))
    (tmp_path / "pod.yaml").write_text(json.dumps(pod("p")))
    command = [program("kyverno"), "apply", "policy.yaml", "-r", "pod.yaml"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    return ran.stdout + ran.stderr


def refused_paths(policy):
    return {each.origin.path for each in found(policy) if each.check == "kyverno-refuses"}


def test_the_same_expressions_are_refused(tmp_path):
    """Kyverno tells of every variable that it refuses, so one run answers for all."""
    written = ["'a'", *EXPRESSIONS]
    (whole,) = cel("true", variables={"v": "'a'"} | {f"v{at}": each for at, each in enumerate(EXPRESSIONS)})
    theirs = {
        written[int(at)] for at in re.findall(r"spec\.variables\[(\d+)\]", kyverno_says(tmp_path, whole))
    }
    ours = {each for each in EXPRESSIONS if refused_paths(*cel("true", variables={"v": "'a'", "a": each}))}
    assert 50 < len(theirs) < len(EXPRESSIONS) - 50
    assert ours == theirs


@pytest.mark.parametrize(
    ("policies", "is_refused"),
    [
        pytest.param(cel(MAYBE), True, id="a validation that is not surely boolean"),
        pytest.param(cel(f"{MAYBE} == false"), False, id="a comparison"),
        pytest.param(
            ruled(validate={"cel": {"expressions": [{"expression": MAYBE}]}}), True, id="a classic rule"
        ),
        pytest.param(
            mutates("variables.a", variables=[{"name": "a", "expression": ADD_LABELS}]),
            True,
            id="a patch in a variable",
        ),
    ],
)
def test_the_same_results_are_refused(tmp_path, policies, is_refused):
    said = kyverno_says(tmp_path, *policies)
    assert bool(re.search("is expected to be of type|must evaluate to", said)) is is_refused
    assert bool(refused_paths(*policies)) is is_refused
