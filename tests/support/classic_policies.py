"""Builds classic policies from YAML, and runs JMESPath both ways."""

import textwrap

from ostiary.documents.yaml_reader import parse_value
from ostiary.lang.scope import Context, root_scope
from ostiary.model.lookups import FactTable
from ostiary.model.request import request_for
from tests.support.cel_policies import resource, run


def yaml(text):
    return parse_value(textwrap.dedent(text))


def scope_of(subject=None, operation="CREATE", **names):
    context = Context(request_for(subject or {}, operation), FactTable(), now=1_700_000_000, seed=b"seed")
    return root_scope(context).child(names)


def of_kinds(*kinds, **more):
    return {"any": [{"resources": {"kinds": [*kinds], **more}}]}


def condition(key, operator, value, **more):
    return {"key": key, "operator": operator, "value": value, **more}


def classic(*rules, namespace="", annotations=None, **spec):
    """A policy of these rules, each as YAML or a dict. Unless it says otherwise, a rule is about Pods."""
    bodies = [yaml(rule) if isinstance(rule, str) else rule for rule in rules]
    named = [{"name": f"r{at or ''}", "match": of_kinds("Pod")} | body for at, body in enumerate(bodies)]
    spec = {"validationFailureAction": "Enforce", "rules": named} | spec
    body = resource("Policy" if namespace else "ClusterPolicy", "p", namespace, "kyverno.io/v1", spec=spec)
    if annotations:
        body["metadata"]["annotations"] = annotations
    return body


def classic_exception(name="excuse", rules=("r",), **spec):
    spec = {"exceptions": [{"policyName": "p", "ruleNames": [*rules]}], "match": of_kinds("Pod")} | spec
    return resource("PolicyException", name, "shop", "kyverno.io/v2", spec=spec)


def judged(rule, subject, *others, **request):
    """The one result of a rule, or None."""
    results = run("validate", [classic(rule), *others], subject, **request).results
    assert len(results) <= 1
    return results[0] if results else None


def status(rule, subject, *others, **request):
    result = judged(rule, subject, *others, **request)
    return result and str(result.status)


def mutated(rule, subject, *others):
    evaluation = run("mutate", [classic(rule), *others], subject)
    assert [result.message for result in evaluation.results if result.status == "error"] == []
    return evaluation.object
