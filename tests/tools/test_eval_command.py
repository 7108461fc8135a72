import json

import pytest

from tests.support.command import ostiary, write
from tests.support.samples import pod


@pytest.mark.parametrize(
    ("words", "value"),
    [
        (["object.spec.containers.map(c, c.image)"], ["nginx:1"]),
        (["request.operation"], "CREATE"),
        (["--jmespath", "spec.containers[].to_upper(name)"], ["APP"]),
        (["-l", "jmespath", "request.object.metadata.name"], "a"),
    ],
)
def test_an_expression_reads_the_file(tmp_path, words, value):
    done = ostiary("eval", *words, write(tmp_path / "a.yaml", pod("a")))
    assert (done.code, json.loads(done.out)) == (0, value)


def test_no_file_is_needed():
    assert ostiary("eval", "[1 + 1]", "-o", "yaml").out == "- 2\n"


@pytest.mark.parametrize(
    ("expression", "cause"), [("object.spec.(", "^"), ("object.nope", "a.yaml:1: Pod a: no such key")]
)
def test_a_fault_is_named_with_its_place(tmp_path, expression, cause):
    done = ostiary("eval", expression, write(tmp_path / "a.yaml", pod("a")))
    assert done.code == 1
    assert cause in done.err
