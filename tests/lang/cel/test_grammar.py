"""The parser: its tables, its tree and its spans."""

import json
import subprocess
import sys

import pytest

from ostiary.lang.cel import tree
from ostiary.lang.cel.parser import TABLES, parse
from tests.support.cel_grammar import build_tables


def test_the_checked_in_tables_are_what_the_grammar_gives():
    stored = json.loads(TABLES.read_text(encoding="utf-8"))
    built = build_tables()
    assert stored == built, "run: make cel-tables"
    assert list(stored["terminals"]) == list(built["terminals"])


def test_compiling_imports_no_parser_generator_and_no_unused_library():
    code = (
        "import sys; from ostiary.lang.cel.compiler import compile_cel, Environment;"
        "compile_cel('object.a.all(x, x > 1)', Environment(frozenset(['object'])));"
        "print([name for name in sys.modules if name in ('lark', 'celpy', 're2', 'fractions')])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.parametrize(
    ("source", "texts"),
    [
        pytest.param("(a || b) && c", ["(a || b) && c", "a || b", "a", "b", "c"], id="parentheses"),
        pytest.param("a.?b[?'é'] // why", ["a.?b[?'é']", "a.?b", "a", "'é'"], id="optional steps"),
        pytest.param("a -1", ["a -1", "a", "1"], id="minus as an operator"),
        pytest.param("a * -1", ["a * -1", "a", "-1"], id="minus as a sign"),
        pytest.param("{'k': (v),}", ["{'k': (v),}", "'k'", "v"], id="trailing comma"),
        pytest.param("A.b{?`x-y`: v}", ["A.b{?`x-y`: v}", "`x-y`", "v"], id="object"),
    ],
)
def test_each_node_keeps_its_own_text(source, texts):
    assert [source[node.start : node.end] for node in tree.walk(parse(source))] == texts


def test_a_long_chain_of_alternatives_stays_shallow():
    root = parse(" || ".join(["a"] * 200))
    assert len(root.operands) == 200
