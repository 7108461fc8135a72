"""Which changes of a policy get a warning. tests/e2e/reports/test_enforcing.py has the count."""

import pytest

from ostiary.cluster.policy_check import violators
from ostiary.dialects.compiler import compile_documents
from ostiary.documents.document import Document
from ostiary.ir.summary import summarize
from tests.support.samples import classic, rule

MORE, UNJUDGED = "may now deny in more namespaces, and 1 existing object", "no scan has judged"


def policy(action, others=(), only=()):
    """`others` are the namespaces that have the other action."""
    validate = {"failureAction": action, "deny": {}}
    if others:
        other = "Audit" if action == "Enforce" else "Enforce"
        validate["failureActionOverrides"] = [{"action": other, "namespaces": list(others)}]
    written = rule("r", validate=validate)
    if only:
        written["match"] = {"any": [{"resources": {"kinds": ["Pod"], "namespaces": list(only)}}]}
    return summarize(compile_documents([Document(classic("p", written))]).policies[0])


@pytest.fixture(autouse=True)
def one_violator(monkeypatch):
    async def reports(client, namespace):
        result = {"source": "kyverno", "policy": "p", "rule": "r", "result": "fail"}
        yield {"metadata": {"name": "uid"}, "scope": {"kind": "Pod"}, "results": [result]}

    monkeypatch.setattr(violators, "_reports", reports)


@pytest.mark.parametrize(
    ("old", "new", "text"),
    [
        (policy("Audit"), policy("Audit", "a"), "now denies, and 1 existing object"),
        (policy("Audit", "a"), policy("Audit", "ab"), MORE),
        (policy("Audit", "a"), policy("Enforce"), MORE),
        (policy("Enforce", "ab"), policy("Enforce", "a"), MORE),
        (policy("Enforce", only="a"), policy("Enforce", only="ab"), UNJUDGED),
        (policy("Enforce", only="a"), policy("Enforce"), UNJUDGED),
    ],
)
async def test_denying_more_is_warned_of_and_denying_less_or_the_same_is_not(old, new, text):
    (warning,) = await violators.violator_warnings(None, old, new)
    assert text in warning
    assert await violators.violator_warnings(None, new, old) == []
    assert await violators.violator_warnings(None, new, new) == []
