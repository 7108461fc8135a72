"""A denial names the container, the field and the value at fault, and an error its place."""

import pytest

from ostiary.documents.yaml_reader import parse_value
from ostiary.engine import failed_fields
from ostiary.engine.admission import admit
from ostiary.engine.snapshot import Snapshot
from ostiary.facts.files import FileFacts
from ostiary.lang.cel import error_sites
from ostiary.model.request import request_for
from ostiary.model.result import FailedField
from tests.support.cel_policies import (
    binding,
    checks,
    compiled,
    controller_of,
    matching,
    named,
    pod,
    policy,
    resource,
)
from tests.support.classic_policies import classic, condition

WEB = {
    "name": "web",
    "image": "nginx:latest",
    "securityContext": {"privileged": True, "capabilities": {"add": ["CHOWN", "SYS_ADMIN"]}},
    "env": [{"name": "DB", "value": "hunter2"}],
    "args": ["hunter2"],
}
POD = pod(
    labels={"app.kubernetes.io/name": "shop"},
    containers=[{"name": "app", "image": "app:1"}, WEB],
    volumes=[{"name": "host", "hostPath": {"path": "/"}}],
    hostPID=True,
)
POD["metadata"]["annotations"] = {
    "api-token": "hunter2",
    "hook": "https://a.example/hunter2",
    "n": "a hunter2",
}
PRIVILEGED = 'container "web": spec.containers[1].securityContext.privileged is true'
IMAGE = 'container "web": spec.containers[1].image is "nginx:latest"'
NOT_PRIVILEGED = "object.spec.containers.all(c, !c.?securityContext.?privileged.orValue(false))"


def cel(expression, name="rule", **spec):
    validations = [{"expression": expression, "message": "no"}]
    return policy("ValidatingPolicy", name, validations=validations, **spec)


def decided(bodies, subject=POD, view=Snapshot.for_admission, operation="CREATE"):
    found = compiled(*bodies)
    facts = FileFacts([document.body for document in found.objects], complete=True)
    return admit(view(Snapshot(found.policies, found.exceptions)), request_for(subject, operation), facts)


def told(*bodies, **more):
    (result,) = decided(bodies, **more).results
    assert result.status == "fail", result
    return result.fields_text()


@pytest.mark.parametrize(
    ("expression", "fields"),
    [
        (NOT_PRIVILEGED, PRIVILEGED),
        (
            "object.spec.containers.all(c, !has(c.securityContext) || c.securityContext.privileged == false)",
            PRIVILEGED,
        ),
        ("!object.spec.containers.exists(c, c.name != 'istio' && c.image.endsWith(':latest'))", IMAGE),
        ("object.spec.containers.all(c, ['app:', 'db:'].exists(r, c.image.startsWith(r)))", IMAGE),
        ("object.spec.containers.map(c, c.image).all(i, !i.endsWith(':latest'))", IMAGE),
        ("size(object.spec.containers.filter(c, c.image == 'nginx:latest')) == 0", IMAGE),
        ("cel.bind(cs, object.spec.containers, cs.all(c, c.image == 'app:1'))", IMAGE),
        (
            "object.spec.containers.all(c, has(c.securityContext))",
            'container "app": spec.containers[0].securityContext is not set',
        ),
        (
            "!('SYS_ADMIN' in object.spec.containers[1].securityContext.capabilities.add)",
            'container "web": spec.containers[1].securityContext.capabilities.add is ["CHOWN","SYS_ADMIN"]',
        ),
        ("object.spec.volumes.all(v, !has(v.hostPath))", 'volume "host": spec.volumes[0].hostPath is set'),
        (
            "object.spec.volumes.all(v, has(v.csi) || has(v.secret) || has(v.emptyDir) || has(v.configMap))",
            'volume "host": spec.volumes[0]',
        ),
        ("true && (has(object.spec.hostPID) ? !object.spec.hostPID : true)", "spec.hostPID is true"),
        ("['team'].all(l, l in object.metadata.labels)", "metadata.labels.team is not set"),
        (
            "object.metadata.labels['app.kubernetes.io/name'] == 'x'",
            'metadata.labels[app.kubernetes.io/name] is "shop"',
        ),
        ("request.operation == 'DELETE'", ""),
    ],
)
def test_cel_names_the_fields_that_decided(expression, fields):
    assert told(cel(expression)) == fields


def test_variables_are_followed():
    variables = named(
        all="object.spec.containers + object.spec.?initContainers.orValue([])",
        bad="variables.all.filter(c, c.image.endsWith('latest')).map(c, c.name)",
        host="object.spec.?hostPID.orValue(false)",
    )
    both = cel("!variables.host || size(variables.bad) == 0", variables=variables)
    assert told(both) == f"spec.hostPID is true; {IMAGE}"


def test_a_workload_has_its_own_paths():
    expected = PRIVILEGED.replace("spec.", "spec.template.spec.")
    assert told(cel(NOT_PRIVILEGED), subject=controller_of("Deployment", POD)) == expected


def denying(*conditions):
    return {"deny": {"conditions": {"all": [*conditions]}}}


CONTAINERS = "request.object.spec.containers"


@pytest.mark.parametrize(
    ("validate", "fields"),
    [
        ({"pattern": {"spec": {"containers": [{"image": "!*:latest"}]}}}, IMAGE),
        (
            {"pattern": {"metadata": {"labels": {"app.kubernetes.io/name": "x"}}}},
            'metadata.labels[app.kubernetes.io/name] is "shop"',
        ),
        ({"pattern": {"metadata": {"labels": {"a/b": "*"}}}}, "metadata.labels[a/b] is not set"),
        (
            {"anyPattern": [{"spec": {"hostPID": False}}, {"spec": {"containers": [{"image": "app:*"}]}}]},
            f"spec.hostPID is true; {IMAGE}",
        ),
        ({"foreach": [{"list": CONTAINERS, "pattern": {"image": "app:*"}}]}, IMAGE),
        (
            {
                "foreach": [
                    {"list": CONTAINERS, **denying(condition("{{ element.image }}", "Equals", "nginx*"))}
                ]
            },
            IMAGE,
        ),
        (denying(condition(f"{{{{ {CONTAINERS}[].image }}}}", "AnyNotIn", ["app:*"])), IMAGE),
        (
            denying(
                condition(f"{{{{ {CONTAINERS}[?securityContext.privileged] | length(@) }}}}", "Equals", 1)
            ),
            PRIVILEGED,
        ),
        (
            denying(condition("{{ request.object.spec.hostPID || `false` }}", "Equals", True)),
            "spec.hostPID is true",
        ),
        ({"cel": {"expressions": checks(NOT_PRIVILEGED)}}, PRIVILEGED),
    ],
)
def test_classic_rules_name_the_fields_that_decided(validate, fields):
    assert told(classic({"validate": validate})) == fields


def test_pod_security_names_the_container():
    assert 'container "web": spec.containers[1].securityContext.' in told(
        classic({"validate": {"podSecurity": {"level": "baseline", "version": "latest"}}})
    )


def test_pod_security_names_a_field_that_is_missing():
    restricted = classic({"validate": {"podSecurity": {"level": "restricted", "version": "latest"}}})
    assert "spec.containers[0].securityContext.allowPrivilegeEscalation is not set" in told(
        restricted, subject=pod()
    )


def test_the_item_follows_the_message_which_stays_as_it_is():
    decision = decided([cel(NOT_PRIVILEGED)])
    assert (decision.message, decision.warnings) == (f"Policy rule failed: no\n  rule: {PRIVILEGED}", ())
    field = FailedField("spec.containers[1].securityContext.privileged", "true", 'container "web"', True)
    assert [(each.message, each.fields) for each in decision.results] == [("no", (field,))]
    native = policy("ValidatingAdmissionPolicy", validations=checks(NOT_PRIVILEGED))
    assert decided([native, binding(validationActions=["Deny"])]).message.endswith(
        f"\n  rule.bound: {PRIVILEGED}"
    )


def test_a_classic_denial_is_still_the_same_yaml():
    decision = decided([classic({"validate": {"pattern": {"spec": {"containers": [{"image": "app:*"}]}}}})])
    assert decision.message.endswith(f"\n# p.r: {IMAGE}\n")
    assert parse_value(decision.message.partition("policies \n\n")[2]) == {
        "p": {"r": decision.results[0].message}
    }


def test_a_field_outside_any_list_is_a_warning_beside_the_exact_text():
    decision = decided([cel("!object.spec.hostPID")])
    assert (decision.message, decision.warnings) == (
        "Policy rule failed: no",
        ("rule: spec.hostPID is true",),
    )


@pytest.mark.parametrize(
    ("expression", "field"),
    [
        ("object.spec.containers[1].env.all(e, e.value == '')", "env[0].value is set"),
        ("object.spec.containers[1].args.all(a, a == '')", "args[0]"),
        ("object.spec.containers[1].args == []", "args is set"),
        ("object.spec.containers[1] == {}", "spec.containers[1]"),
        ("object.metadata.annotations['api-token'] == ''", "[api-token] is set"),
        ("object.metadata.annotations.hook == ''", "hook is set"),
        ("object.metadata.annotations.n == ''", "n is set"),
    ],
)
def test_a_value_that_may_be_secret_is_not_shown(expression, field):
    decision = decided([cel(expression)])
    assert decision.results[0].fields_text().endswith(field)
    assert "hunter2" not in f"{decision.message} {decision.warnings} {decision.results}"


@pytest.mark.parametrize(
    ("key", "value", "is_shown"),
    [
        ("db-pass", "hunter2", False),
        ("shop.test/license-key", "hunter2", False),
        ("database", "root:hunter2@db:3306/shop", False),
        ("bypass", "yes", True),
        ("base", "app:1@sha256:0a", True),
    ],
)
def test_an_annotation_is_shown_unless_it_looks_like_a_login(key, value, is_shown):
    subject = pod()
    subject["metadata"] = subject["metadata"] | {"annotations": {key: value}}
    text = told(cel(f"object.metadata.annotations['{key}'] == ''"), subject=subject)
    assert text.endswith(f'is "{value}"' if is_shown else "is set")


@pytest.mark.parametrize("kind", ["Secret", "ConfigMap"])
def test_data_is_not_shown(kind):
    rule = cel("object.data.k == ''", matchConstraints=matching(f"{kind.lower()}s"))
    assert told(rule, subject=resource(kind, data={"k": "aHVudGVy"})) == "data.k is set"


@pytest.mark.parametrize(
    "expression",
    ["variables.found.k == ''", "variables.found.k in object.metadata.labels", "has(variables.found.hunter)"],
)
def test_nothing_that_was_looked_up_is_told(expression):
    rule = cel(expression, variables=named(found="resource.Get('v1', 'configmaps', 'shop', 'it').data"))
    assert told(rule, resource("ConfigMap", data={"k": "hunter2"})) in ("", "metadata.labels is set")


def test_a_value_that_equals_a_looked_up_secret_is_not_shown():
    variables = named(found="resource.Get('v1', 'secrets', 'shop', 'it').data.k")
    rule = cel("object.spec.hostname != variables.found", variables=variables)
    secret = resource("Secret", data={"k": "aHVudGVyMmh1"})
    assert told(rule, secret, subject=pod(hostname="aHVudGVyMmh1")) == "spec.hostname is set"


def test_audits_warnings_and_scans_do_not_look_for_fields(monkeypatch):
    asked = []
    monkeypatch.setattr(failed_fields, "culprits_of", lambda *arguments: asked.append(arguments) or ())
    assert told(cel(NOT_PRIVILEGED, validationActions=["Audit", "Warn"])) == ""
    assert told(cel(NOT_PRIVILEGED), view=Snapshot.for_background) == ""
    assert decided([cel("true")]).allowed
    assert not asked
    assert (told(cel(NOT_PRIVILEGED)), len(asked)) == ("", 1)


def test_the_search_is_bounded_and_changes_no_verdict():
    def crowd(count):
        return pod(containers=[WEB | {"name": f"c{at}"} for at in range(count)])

    results = decided([cel(NOT_PRIVILEGED, f"p{at:02}") for at in range(12)], crowd(50)).results
    assert [len(each.fields) for each in results] == [3] * 10 + [0] * 2
    assert told(cel(NOT_PRIVILEGED), subject=crowd(20_000)) == ""


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        (
            "object.spec.contianers.all(c, true)",
            'no such key: contianers, in `object.spec.contianers`; the nearest field is "containers"',
        ),
        ("object.spec.hostPID.on", "no such key: on, in `object.spec.hostPID.on`, which reads from bool"),
        (
            "object.spec.containers.all(c, c.image > 3)",
            "no such overload, in `c.image > 3` with (string, int)",
        ),
        ("object.kind && true", "no such overload, in `object.kind`, which gives string and not bool"),
        ("variables.found.tenant1 == ''", "no such key: tenant1, in `variables.found.tenant1`"),
        (
            "object.spec[variables.found.tenant2]",
            "no such key: hostPIDs, in `object.spec[variables.found.tenant2]`",
        ),
    ],
)
def test_an_error_gives_its_expression_and_offers_only_the_requests_fields(expression, message):
    rule = cel(expression, variables=named(found="resource.Get('v1', 'configmaps', 'shop', 'it').data"))
    (result,) = decided([rule, resource("ConfigMap", data={"tenant2": "hostPIDs"})]).results
    assert (result.status, result.message) == ("error", message)


def test_an_error_that_is_absorbed_is_never_worded(monkeypatch):
    monkeypatch.delattr(error_sites, "nearest")
    assert decided([cel("object.spec.contianers == [] || object.spec.hostPID")]).allowed
