"""The CEL printer for a program that has only Kubernetes' libraries, and no variables."""

import pytest

from ostiary.analysis.schemas import Schemas
from ostiary.backends.cel.checks.judgements import print_check
from ostiary.backends.cel.checks.matches import MatchPrinter
from ostiary.backends.cel.destination import Destination
from ostiary.backends.cel.expressions.context import with_bindings
from ostiary.backends.cel.expressions.request import request_printer
from ostiary.backends.cel.expressions.scope import Findings
from ostiary.backends.cel.text.layout import lay_out
from ostiary.backends.cel.unprintable import Unprintable
from ostiary.dialects.compiler import compile_unit
from ostiary.dialects.units import Unit
from ostiary.documents.document import Document
from ostiary.lang.cel.environment import KUBERNETES
from tests.support.classic_policies import classic, condition

SCHEMAS = Schemas()
BARE = Destination(KUBERNETES, has_variables=False, object="pod", namespace_object=None)
NODE = {"name": "node", "variable": {"jmesPath": "request.object.spec.nodeName", "default": "none"}}


def compiled(rule):
    rule = compile_unit(Unit(Document(classic(rule)))).rules[0]
    printer = request_printer(Findings(SCHEMAS), BARE, "core.v1.Pod", ["CREATE"])
    return rule, with_bindings(printer, rule.bindings)


def printed(rule):
    rule, printer = compiled(rule)
    return print_check(printer, rule.effect.checks[0]).text


def denying(key, *context):
    conditions = {"all": [condition("a", "Equals", "a"), condition(key, "Equals", "edge")]}
    return {"context": list(context), "validate": {"deny": {"conditions": conditions}}}


def test_variables_are_written_out_and_the_object_has_the_given_name():
    assert printed(denying("{{ node }}", NODE)) == "pod.spec.?nodeName.orValue('none') != 'edge'"


@pytest.mark.parametrize(
    ("rule", "reason", "place"),
    [
        pytest.param(
            denying("{{ sha256(node) }}", NODE),
            "needs sha256()",
            "validate.deny.conditions.all[1]",
            id="a function",
        ),
        pytest.param(
            denying("{{ found.data.a }}", {"name": "found", "configMap": {"name": "a"}}),
            "needs resource.Get()",
            "context[0].configMap",
            id="a lookup",
        ),
        pytest.param(
            denying("{{ found }}", {"name": "found", "apiCall": {"service": {"url": "http://127.0.0.1:1/"}}}),
            "needs http.Get()",
            "context[0].apiCall",
            id="a method of a library's value",
        ),
        pytest.param(
            denying("{{ node[1:] }}", NODE), "slices", "validate.deny.conditions.all[1]", id="syntax"
        ),
        pytest.param(
            "validate: {podSecurity: {level: baseline}}", "podSecurity", "validate.podSecurity", id="a check"
        ),
    ],
)
def test_a_refusal_says_why_and_names_the_nearest_node(rule, reason, place):
    with pytest.raises(Unprintable) as refusal:
        printed(rule)
    assert reason in refusal.value.problem
    assert refusal.value.origin.path == f"spec.rules[0].{place}"


def test_a_namespaces_labels_are_refused_where_they_cannot_be_read():
    resources = {"kinds": ["Pod"], "namespaceSelector": {"matchLabels": {"a": "b"}}}
    rule, printer = compiled(denying("a") | {"match": {"any": [{"resources": resources}]}})
    with pytest.raises(Unprintable, match="labels of a namespace"):
        MatchPrinter(printer).test(rule.match)


def test_long_expressions_are_broken_only_where_white_space_is_free():
    words = ", ".join(f"'word-{number}'" for number in range(30))
    text = f"object.items.all(item, item.name in [{words}] || item.note == '{'a, b || c ' * 12}')"
    lines = lay_out(text).splitlines()
    assert 3 < len(lines) < 12
    assert f"'{'a, b || c ' * 12}'" in lay_out(text)
    assert "".join("".join(lines).split()) == "".join(text.split())
