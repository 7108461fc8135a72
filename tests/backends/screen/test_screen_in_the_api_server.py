"""What the screen assumes of the API server's CEL: its types, its errors, its view of a request, and its costs.

A native policy that only warns evaluates many expressions in one request, in a match condition's environment.
"""

import itertools
import json
import random
import re

import pytest

from ostiary.backends.cel.screen.joining import passes_on
from ostiary.backends.cel.screen.writing import write
from tests.support import random_rules
from tests.support.api_client import wait_for
from tests.support.cel_policies import (
    binding,
    checks,
    compiled,
    controller_of,
    matching,
    pod,
    policy,
    resource,
)
from tests.support.random_rules import GROUP, about_samples, sample
from tests.support.screens import Screened, as_sent

pytestmark = pytest.mark.cluster

NAMESPACE = "screen-trials"
ADMINISTRATOR = {"username": "admin", "groups": ["system:masters", "system:authenticated"]}
COST_LIMIT = 1_000_000
RULES_AT_ONCE = 25  # The server cuts a reply's warnings short past 4,096 characters.
NATIVE = "ValidatingAdmissionPolicy"


class Server:
    def __init__(self, api):
        self.api, self._numbers, self.installed = api, itertools.count(), []

    def install(self, expressions):
        """Gives a name, which a request that wants them evaluated has as its field manager."""
        name = f"e{next(self._numbers)}"
        validations = [
            {"expression": each, "message": f"#{at}"} for at, each in enumerate([*expressions, "false"])
        ]
        everything = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["*"]}
        asked = f"dyn(request.options).?fieldManager.orValue('') == '{name}'"
        spec = {"matchConstraints": {"resourceRules": [everything]}, "validations": validations}
        for body in (
            policy(NATIVE, name, matchConditions=[{"name": "asked", "expression": asked}], **spec),
            binding(NATIVE, name, policyName=name, validationActions=["Warn"]),
        ):
            self.installed.append(self.api.create(body))
        return name, len(expressions)

    def evaluate(self, installed, body):
        """The object as it was admitted, the places of the expressions that were false, and the errors."""
        name, count = installed
        body = body | {"metadata": body["metadata"] | {"namespace": NAMESPACE}}
        path = self.api.path_of(body, named=False, dryRun="All", fieldManager=name)

        def ask():
            status, headers, content = self.api.raw("POST", path, body)
            assert status == 201, content
            warnings = [each for each in headers.get_all("Warning") or () if NATIVE in each]
            return warnings and (json.loads(content), warnings)

        admitted, warnings = wait_for(ask, "the policy to take effect")
        places = [re.search(r'#(\d+)"$', each) for each in warnings]
        errors = [each for each, place in zip(warnings, places, strict=True) if not place]
        false = {int(place[1]) for place in places if place}
        assert errors or count in false
        return admitted, false - {count}, errors


@pytest.fixture(scope="module")
def server(control_plane):
    api = control_plane.api
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": GROUP,
        "scope": "Namespaced",
        "names": {"kind": "Sample", "plural": "samples"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    found = Server(api)
    found.installed.append(
        api.create(
            resource("CustomResourceDefinition", f"samples.{GROUP}", "", "apiextensions.k8s.io/v1", spec=spec)
        )
    )
    api.create(resource("Namespace", NAMESPACE, ""))
    api.apply(resource("ServiceAccount", "default", NAMESPACE))
    wait_for(lambda: api.create(sample(namespace=NAMESPACE), dryRun="All"), "the custom kind")
    yield found
    for each in found.installed:
        api.delete(each["apiVersion"], each["kind"], each["metadata"]["name"])
    api.delete("v1", "Namespace", NAMESPACE)


def install_screens(server, screens, body):
    route = as_sent(body).route
    return server.install([" && ".join(each.conditions(route)) or "true" for each in screens])


def count_passes(server, installed, screens, body):
    admitted, passed, errors = server.evaluate(installed, body)
    assert errors == [], body
    request = as_sent(admitted, user=ADMINISTRATOR)
    for place in passed:
        assert screens[place].allows(request), (screens[place].conditions(request.route), admitted)
    return len(passed)


def test_random_rules_compile_never_err_and_pass_only_what_the_engine_allows(server):
    rng, batches = random.Random(17), []
    for make in [each for each in random_rules.MAKERS if each is not random_rules.selectors]:
        trials = list(random_rules.trials(make, rng, RULES_AT_ONCE))
        for kind in {objects[0]["kind"] for _, objects in trials}:
            alike = [each for each in trials if each[1][0]["kind"] == kind]
            screens = [Screened(policies) for policies, _ in alike]
            bodies = [body for _, objects in alike for body in rng.sample(objects, 2) if is_valid(body)]
            batches.append((install_screens(server, screens, bodies[0]), screens, bodies))
    for installed, screens, bodies in batches:
        assert sum(count_passes(server, installed, screens, body) for body in bodies) > 0


def is_valid(body):
    """Validation comes before the policy, and refuses two containers on one port of the host."""
    return body["kind"] != "Pod" or not body["spec"].get("hostNetwork")


def deployment():
    body = controller_of("Deployment", pod(labels={"app": "web"}))
    return body | {"spec": body["spec"] | {"selector": {"matchLabels": {"app": "web"}}}}


def cron_job():
    body = controller_of("CronJob", pod(restartPolicy="Never"))
    return body | {"spec": body["spec"] | {"schedule": "* * * * *"}}


RBAC = "rbac.authorization.k8s.io"
GUARANTEES = [
    (
        deployment(),
        "object.kind == 'Deployment' && object.spec.template.spec.containers.all(c, c.name != '')",
    ),
    (deployment(), "!has(object.spec.template.metadata.creationTimestamp) || true"),
    (deployment(), "object.spec.strategy.rollingUpdate.maxSurge.endsWith('%')"),
    (cron_job(), "!has(object.spec.jobTemplate.spec.template.metadata.labels)"),
    (
        resource("Role", api_version=f"{RBAC}/v1"),
        "object.rules == null || object.rules.all(r, size(r.verbs) > 0)",
    ),
    (
        resource("Secret", data={"a": None}),
        "object.data.all(key, object.data[key] == null || size(object.data[key]) < 9)",
    ),
    (
        pod(containers=[{"name": "a", "image": "a", "resources": {"limits": {"cpu": 1}}}]),
        "quantity(object.spec.containers[0].resources.limits.cpu).isLessThan(quantity('2'))",
    ),
    (pod(), "request.name == 'it' && request.dryRun && request.kind.group == '' && oldObject == null"),
    (pod(), f"namespaceObject.metadata.name == '{NAMESPACE}' && request.resource.resource == 'pods'"),
    (pod(), "request.userInfo.groups.exists(g, g == 'system:masters') && request.userInfo.username != ''"),
    (pod(), "object.spec.terminationGracePeriodSeconds > 1.5 && size(object.spec.containers) != 1.5"),
]


def test_built_in_kinds_and_requests_are_as_the_screen_expects(server):
    installed = []
    for body, expression in GUARANTEES:
        route = as_sent(body).route
        rule = policy(
            "ValidatingPolicy",
            matchConstraints=matching(route.resource, route.group),
            validations=checks(expression),
        )
        installed.append(install_screens(server, [Screened(compiled(rule).policies)], body))
    for (body, expression), each in zip(GUARANTEES, installed, strict=True):
        assert server.evaluate(each, body)[1:] == ({0}, []), expression


def costly_sample(outer, inner, characters):
    return sample(spec={"rows": [{"text": "a" * characters, "cells": list(range(inner))}] * outer})


@pytest.mark.parametrize(
    "test",
    [
        pytest.param("row.cells.all(cell, cell >= 0)", id="loops"),
        pytest.param("size(row.cells.filter(cell, cell >= 0)) > 5", id="counting"),
        pytest.param("row.text.matches('^a+$') && !row.text.contains('bb')", id="searching"),
        pytest.param("(row.text + 'b').upperAscii().split('B')[0] != row.text", id="rewriting"),
    ],
)
def test_no_object_costs_more_than_the_bound(server, test):
    """The screen is repeated as often as its bound allows, so a bound that is too low ends in an error."""
    screened = Screened(compiled(about_samples(f"object.spec.rows.all(row, {test})")).policies)
    sizes = [costly_sample(128 // divisor, 64 // divisor, 2048 // divisor) for divisor in (1, 2, 4)]
    largest = next(each for each in sizes if screened.passes(as_sent(each)))
    text, cost = write(passes_on(as_sent(largest).route, screened.rules[0]))
    installed = server.install([" && ".join([f"({text})"] * (COST_LIMIT // cost))])
    assert server.evaluate(installed, largest)[1:] == (set(), [])
    for oversize in (costly_sample(4000, 8, 8), costly_sample(1, 100_000, 1_000_000)):
        assert server.evaluate(installed, oversize)[1:] == ({0}, [])


def test_the_server_does_enforce_its_cost_limit(server):
    installed = server.install(["object.spec.rows.all(row, row.text.matches('^" + "a?" * 200 + "'))"])
    (error,) = server.evaluate(installed, costly_sample(128, 0, 2048))[2]
    assert "cost limit exceeded" in error
