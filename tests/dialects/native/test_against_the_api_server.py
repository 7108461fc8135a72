"""The same policies run in a real API server and here, and must agree."""

import json
from contextlib import contextmanager

import pytest

from ostiary.dialects.compiler import compile_unit
from ostiary.dialects.units import sort_documents
from ostiary.documents.files import read_documents
from ostiary.starter import starter_folder
from tests.support.api_client import wait_for
from tests.support.cel_policies import (
    NATIVE,
    binding,
    checks,
    configuration,
    json_patch,
    matching,
    named,
    policy,
    resource,
    run,
)
from tests.support.needs import shared

pytestmark = pytest.mark.cluster

VAP, MAP = "ValidatingAdmissionPolicy", "MutatingAdmissionPolicy"
TEMPLATE = {"spec": {"containers": [{"name": name, "image": "app:1", "args": ["x"]} for name in "abc"]}}
SPEC = "Object.template.spec"


def with_containers(*items):
    listed = ", ".join(f"{SPEC}.containers{{{item}}}" for item in items)
    return configuration(f"Object{{template: Object.template{{spec: {SPEC}{{containers: [{listed}]}}}}}}")


def patch(*operations):
    return json_patch("[" + ", ".join(f"JSONPatch{{{operation}}}" for operation in operations) + "]")


HOSTNAME = "op: 'add', path: '/template/spec/hostname', value: "
MUTATIONS = {
    **{
        f"order-{order}": {
            "mutations": [with_containers(*(f"name: '{name}', image: 'app:2'" for name in order))]
        }
        for order in ("n", "b", "nb", "bn", "anc", "ca", "cnb", "bnam", "nmcba")
    },
    "atomic-list": {"mutations": [with_containers("name: 'a', args: ['y']")]},
    "no-key": {"mutations": [with_containers("image: 'app:2'")]},
    "failed-test": {"mutations": [patch(HOSTNAME + "'h'", "op: 'test', path: '/kind', value: 'Pod'")]},
    "replace-absent": {"mutations": [patch("op: 'replace', path: '/template/spec/hostname', value: 'h'")]},
    "remove-absent": {"mutations": [patch("op: 'remove', path: '/template/spec/hostname'")]},
    "add-without-parent": {
        "mutations": [patch("op: 'add', path: '/template/spec/nodeSelector/a', value: 'b'")]
    },
    "negative-index": {"mutations": [patch("op: 'remove', path: '/template/spec/containers/-1'")]},
    "test-without-parent": {
        "mutations": [patch("op: 'test', path: '/template/spec/nodeSelector/a', value: 'b'")]
    },
    "variables-follow": {
        "variables": named(next="object.template.spec.?hostname.orValue('') + 'x'"),
        "mutations": [patch(HOSTNAME + "variables.next")] * 2,
    },
}
CONFIG_MAPS = {"apiVersion": "v1", "kind": "ConfigMap"}
VALIDATIONS = {
    "default-message": {"validations": checks("true", " 1 > 2 ", "false")},
    "error": {"validations": checks("object.nothing == 1")},
    "ignored-error": {"validations": checks("object.nothing == 1"), "failurePolicy": "Ignore"},
    "condition-error": {"validations": checks("true"), "matchConditions": named(a="2 / 0 == 1")},
    "two-lines": {
        "validations": [{"expression": "false", "message": "plain", "messageExpression": r"'a\nb'"}]
    },
    "no-params": {"validations": checks("true"), "paramKind": CONFIG_MAPS},
    "last": {"validations": checks("false")},
}


def subject(name, template=TEMPLATE):
    return resource("PodTemplate", name, "default", template=template)


def bound(kind, name, spec):
    constraints = matching("podtemplates", resourceNames=[name])
    policy_more, binding_more = (
        ({"reinvocationPolicy": "Never"}, {}) if kind == MAP else ({}, {"validationActions": ["Deny"]})
    )
    if "paramKind" in spec:
        binding_more["paramRef"] = {"name": "absent", "parameterNotFoundAction": "Deny"}
    bodies = [
        policy(kind, name, matchConstraints=constraints, **policy_more, **spec),
        binding(kind, name, policyName=name, **binding_more),
    ]
    return [body | {"apiVersion": f"{NATIVE}beta1" if kind == MAP else NATIVE} for body in bodies]


@contextmanager
def installed(api, kind, cases):
    bodies = [body for name, spec in cases.items() for body in bound(kind, name, spec)]
    try:
        for body in bodies:
            api.create(body)
        yield
    finally:
        for body in bodies:
            api.raw("DELETE", api.path_of(body))


def admitted(api, body):
    """The template as the API server would store it, or the message with which it refuses."""
    status, _, reply = api.raw("POST", api.path_of(body, named=False, dryRun="All"), body)
    return json.loads(reply)["template" if status == 201 else "message"]


def test_mutations_give_the_api_servers_objects(control_plane):
    api = control_plane.api
    defaulted = admitted(api, subject("untouched"))
    with installed(api, MAP, MUTATIONS):
        wait_for(lambda: "hostname" in str(admitted(api, subject("variables-follow"))), "the last policy")
        for name, spec in MUTATIONS.items():
            theirs = admitted(api, subject(name))
            ours = run("mutate", bound(MAP, name, spec), subject(name, defaulted))
            assert (ours.results[0].status == "error") == isinstance(theirs, str), (name, theirs)
            if not isinstance(theirs, str):
                assert admitted(api, subject("untouched", ours.object["template"])) == theirs, name


def test_validations_give_the_api_servers_messages(control_plane):
    api = control_plane.api
    with installed(api, VAP, VALIDATIONS):
        wait_for(lambda: isinstance(admitted(api, subject("last")), str), "the last policy")
        wait_for(lambda: "no params found" in admitted(api, subject("no-params")), "the watch on params")
        for name, spec in VALIDATIONS.items():
            theirs = admitted(api, subject(name))
            result = run("validate", bound(VAP, name, spec), subject(name)).results[0]
            if isinstance(theirs, str):
                assert theirs.endswith(f" denied request: {result.message.partition(', in `')[0]}"), name
            assert ("DENY" in result.actions.name) == isinstance(theirs, str), name


def test_the_api_server_compiles_the_conditions_offered_to_it(control_plane):
    catalogue = [
        path for path in shared("corpus/policies").glob("*-vpol/*/*.yaml") if path.stem == path.parent.name
    ]
    units = sort_documents(read_documents([starter_folder(), *catalogue])).units
    sources = {source for unit in units for _, source in compile_unit(unit).webhook.match_conditions}
    hook = {
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"url": "https://127.0.0.1"},
    }
    hooks = [
        hook | {"name": f"h{index}.ostiary.example", "matchConditions": named(only=source)}
        for index, source in enumerate(sources)
    ]
    body = resource("ValidatingWebhookConfiguration", "conditions", "", NATIVE, webhooks=hooks)
    assert len(control_plane.api.create(body, dryRun="All")["webhooks"]) == len(sources) > 1
