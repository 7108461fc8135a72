import io
import json
import re
import subprocess

import pytest

from ostiary.lang.jmespath.functions.catalog import FUNCTIONS
from tests.support.command import ostiary
from tests.support.needs import program

LISTING = {"kind": "List", "items": [{"name": "é", "cpu": "100m", "size": 3}, {"size": 2.5, "name": "b"}]}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "list.json").write_text(json.dumps(LISTING))
    (tmp_path / "query").write_text("items[].name")


def kyverno(*words):
    return subprocess.run([program("kyverno"), *words], capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(
    "words",
    [
        ("items", "kind", "add(items[0].cpu, '1')", "sum(items[].size)", "divide(`6`, `2`)", "items[9]"),
        ("-cu", "-q", "query", "items[1]", "to_upper(kind)"),
    ],
)
def test_a_query_prints_what_kyverno_prints(words):
    words = ("jp", "query", "-i", "list.json", *words)
    assert ostiary(*words).out == kyverno(*words)


@pytest.mark.parametrize(
    ("words", "piped"),
    [(("kind",), json.dumps(LISTING)), (("-i", "list.json"), "kind\n")],
    ids=["document", "query"],
)
def test_either_may_be_piped_in(words, piped, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(piped.encode())))
    assert ostiary("jp", "query", *words).out == '# kind\n"List"\n'


@pytest.mark.parametrize(
    ("words", "code", "cause"),
    [
        (("query",), 2, "only one of the query and the document"),
        (("query", "-i", "list.json", "absent.key"), 1, 'Unknown key "absent"'),
        (("parse", "a[?"), 1, "^"),
        (("function", "trunkate"), 1, 'did you mean "truncate"'),
        (("serve",), 2, "invalid choice"),
    ],
)
def test_a_mistake_is_named(words, code, cause):
    done = ostiary("jp", *words)
    assert done.code == code
    assert cause in done.err


def test_the_tree_shows_what_binds_to_what():
    assert ostiary("jp", "parse", "a || b | length(@)").out.splitlines()[1:-1] == [
        "Pipe",
        "  left: Or",
        '    left: Field "a"',
        '    right: Field "b"',
        "  right: Call name=length",
        "    arguments[0]: Current",
    ]


def test_every_function_is_described_with_as_many_parameters_as_in_kyverno():
    def arities(text):
        return {
            name: len(re.findall(r"[^,]+", listed))
            for name, listed in re.findall(r"Signature: (\w+)\((.*)\)", text)
        }

    ours = arities(ostiary("jp", "function").out)
    assert ours.keys() == FUNCTIONS.keys()
    assert arities(kyverno("jp", "function")).items() <= ours.items()
