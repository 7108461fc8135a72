"""Asks both programs for the values of JMESPath expressions, by way of a denial's message."""

import json

from tests.differential.programs import kyverno_apply, ostiary_apply

ERROR, MISSING = "an error", "a missing key"
_RULES_IN_A_POLICY = 40


def holder(name, **fields):
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": name, "namespace": "shop"},
        **fields,
    }


def values_of(expressions, resources):
    """Yield each expression and resource, with Kyverno's answer and ours: ERROR, MISSING or `[value]`."""
    rules = [_rule(f"r{at}", expression) for at, expression in enumerate(expressions)]
    policies = [
        {
            "apiVersion": "kyverno.io/v1",
            "kind": "ClusterPolicy",
            "metadata": {"name": f"p{start // _RULES_IN_A_POLICY}"},
            "spec": {"background": False, "rules": rules[start : start + _RULES_IN_A_POLICY]},
        }
        for start in range(0, len(rules), _RULES_IN_A_POLICY)
    ]
    sides = kyverno_apply(policies, resources), ostiary_apply(policies, resources)
    for side in sides:
        assert len(side.statuses) == len(rules) * len(resources), side.output[:3000]
    for at, expression in enumerate(expressions):
        for resource in resources:
            key = (f"p{at // _RULES_IN_A_POLICY}", f"r{at}", resource["metadata"]["name"])
            yield expression, resource, *(_answer(side.statuses[key], side.messages[key]) for side in sides)


def _rule(name, expression):
    """The precondition shows an error, which a message would hide."""
    return {
        "name": name,
        "match": {"any": [{"resources": {"kinds": ["ConfigMap"]}}]},
        "preconditions": {
            "all": [{"key": f"x{{{{ {expression} }}}}", "operator": "NotEquals", "value": "y"}]
        },
        "validate": {"message": f"={{{{ [({expression})] }}}}", "deny": {}},
    }


def _answer(status, message):
    if status == "error":
        return MISSING if "Unknown key" in message else ERROR
    try:
        return json.loads(message.removeprefix("="))
    except ValueError:
        return f"{status}: {message}"
