"""Kubernetes' libraries, and its treatment of null fields, give what the real API server gives."""

import re

import pytest

from ostiary.model.errors import EvalError
from tests.support.api_client import ApiError, wait_for
from tests.support.cel import evaluate
from tests.support.cel_library_cases import SPEC, expressions

pytestmark = pytest.mark.cluster

GROUP = "cel.ostiary.test"
NATIVE = "admissionregistration.k8s.io/v1"
SCHEMA = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
DEFINITION = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": f"probes.{GROUP}"},
    "spec": {
        "group": GROUP,
        "scope": "Cluster",
        "names": {"plural": "probes", "kind": "Probe"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": SCHEMA}],
    },
}
# The server's reasons for refusing such texts come from Go's parsers; only the refusal is compared.
WORDED_BY_GO = re.compile(r"\b(quantity|ip|isCanonical|cidr|semver)\(")


def policy_and_binding(sources):
    """Each probe picks its expression by number, and is denied with that expression's value."""
    rule = {"apiGroups": [GROUP], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["probes"]}
    shown = [f"string(dyn({source}))" for source in sources]
    validations = [
        {
            "expression": f"object.pick != {number} || {text} == '?'",
            "messageExpression": f"object.pick != {number} ? '' : '<' + {text} + '>'",
        }
        for number, text in enumerate(re.sub(r"\bo\.", "object.spec.", text) for text in shown)
    ]
    head = {"apiVersion": NATIVE, "metadata": {"name": GROUP}}
    spec = {"matchConstraints": {"resourceRules": [rule]}, "validations": validations}
    bound = {"policyName": GROUP, "validationActions": ["Deny"]}
    return [
        head | {"kind": "ValidatingAdmissionPolicy", "spec": spec},
        head | {"kind": "ValidatingAdmissionPolicyBinding", "spec": bound},
    ]


def theirs(api, number):
    probe = {
        "apiVersion": f"{GROUP}/v1",
        "kind": "Probe",
        "metadata": {"name": "it"},
        "pick": number,
        "spec": SPEC,
    }
    try:
        api.request("POST", f"/apis/{GROUP}/v1/probes?dryRun=All", probe)
    except ApiError as error:
        found = re.search(r"denied request: (?:(<.*>)$|.* resulted in (error: .*))", str(error), re.DOTALL)
        return found and (found[1] or found[2])
    return None


def ours(source):
    try:
        return "<" + evaluate(f"string(dyn({source}))", {"o": SPEC}) + ">"
    except EvalError as error:
        return f"error: {error}"


def agree(source, mine, real):
    if str(real).startswith("error:") and mine.startswith(f"{real}, in `"):  # Ours go on to say where.
        return True
    return mine == real or (WORDED_BY_GO.search(source) and mine[:6] == str(real)[:6] == "error:")


def test_values_and_errors_agree(control_plane):
    api, sources = control_plane.api, expressions()
    objects = [DEFINITION, *policy_and_binding(sources)]
    for body in objects:
        api.create(body)
    try:
        wait_for(lambda: theirs(api, 0), "the policy to take effect")
        answers = [(source, ours(source), theirs(api, number)) for number, source in enumerate(sources)]
    finally:
        for body in reversed(objects):
            api.delete(body["apiVersion"], body["kind"], body["metadata"]["name"])
    differences = [answer for answer in answers if not agree(*answer)]
    assert not differences, "\n".join("{}\n  ours: {}\n  real: {}".format(*each) for each in differences)
