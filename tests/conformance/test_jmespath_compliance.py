"""JMESPath's compliance cases, compiled and interpreted. A missing key counts as null, as in Kyverno's fork."""

import json

import pytest

from ostiary.lang.jmespath.compiler import compile_search
from ostiary.lang.jmespath.interpreter import interpret
from ostiary.lang.jmespath.parser import parse
from ostiary.model.errors import EvalError, SourceError
from ostiary.model.values import equal
from tests.support.classic_policies import scope_of
from tests.support.needs import shared

CASES = [
    (group["given"], case)
    for file in sorted(shared("corpus/jmespath/tests").glob("*/*.json"))
    for group in json.loads(file.read_text())
    for case in group["cases"]
    if "result" in case or "error" in case
]


def compiled(node, given):
    return compile_search(node)(scope_of(), given)


def interpreted(node, given):
    return interpret(node, scope_of(), given)


@pytest.mark.parametrize("search", [compiled, interpreted])
def test_every_case_holds(search):
    assert len(CASES) == 911
    wrong = []
    for given, case in CASES:
        try:
            found = search(parse(case["expression"]), given)
            right = "result" in case and equal(found, case["result"])
        except (SourceError, EvalError) as error:
            found, right = error, "error" in case
        if not right:
            wrong.append((case, found))
    assert wrong == []
