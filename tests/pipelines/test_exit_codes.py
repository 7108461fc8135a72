"""`apply --detailed-exit-codes` tells the causes apart, and without it each is 1."""

from pathlib import Path

import pytest

from tests.support.command import ostiary, write
from tests.support.samples import pod, validating


@pytest.mark.parametrize(
    ("words", "code"),
    [
        pytest.param("policies -r good.yaml", 0, id="a pass"),
        pytest.param("policies -r manifests", 3, id="a violation"),
        pytest.param("policies errs.yaml -r manifests", 4, id="a rule's error beside a violation"),
        pytest.param("policies -r manifests -r garbled.yaml", 5, id="a manifest that is not YAML"),
        pytest.param("policies -r good.yaml -f garbled.yaml", 5, id="values that are not YAML"),
        pytest.param("policies broken.yaml -r manifests", 6, id="a policy that does not compile"),
        pytest.param("garbled.yaml -r manifests", 6, id="a policy that is not YAML"),
        pytest.param("broken.yaml -r manifests --no-continue-on-error", 6, id="a stop at a broken policy"),
        pytest.param("broken.yaml absent.yaml -r manifests", 7, id="an absent policy beside a broken one"),
        pytest.param("policies -r absent.yaml", 7, id="an absent manifest"),
        pytest.param("policies -r good.yaml -u absent.yaml", 7, id="an absent user file"),
        pytest.param("manifests -r manifests", 7, id="no policy in the folder"),
    ],
)
def test_each_cause_has_its_code(project, words, code):
    write(Path("good.yaml"), pod("good", team="shop"))
    write(Path("errs.yaml"), validating("errs", "object.spec.hostPID"))
    write(Path("broken.yaml"), validating("broken", "object."))
    Path("garbled.yaml").write_text("a: [")
    assert ostiary("apply", *words.split(), "--detailed-exit-codes").code == code
    assert ostiary("apply", *words.split()).code == min(code, 1)
