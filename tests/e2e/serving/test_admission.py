"""Policies by kubectl, enforced on real requests."""

import json
import ssl
import urllib.request

import pytest

from ostiary_gateway.http.self_signed import make_certificate
from tests.support.api_client import wait_for
from tests.support.cluster_cases import CEL_API, cel_policy, enforced, forbid_labels, pod, refusal, stored
from tests.support.gateway import review_of, serving

pytestmark = pytest.mark.cluster

ADD_TEAM = {"expression": 'Object{metadata: Object.metadata{labels: {"team": "shop"}}}'}
MUTATION = cel_policy(
    "add-team",
    "MutatingPolicy",
    mutations=[{"patchType": "ApplyConfiguration", "applyConfiguration": ADD_TEAM}],
)


def classic(name, rule, namespace=None):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    rules = [{"name": "only", "match": {"any": [{"resources": {"kinds": ["Pod"]}}]}} | rule]
    kind = "Policy" if namespace else "ClusterPolicy"
    return {"apiVersion": "kyverno.io/v1", "kind": kind, "metadata": metadata, "spec": {"rules": rules}}


def deny_if(key, value, *context):
    conditions = {"all": [{"key": key, "operator": "Equals", "value": value}]}
    return {
        "context": list(context),
        "validate": {"failureAction": "Enforce", "deny": {"conditions": conditions}},
    }


def kubectl_create(plane, body, *flags):
    return plane.kubectl("create", "-f", "-", "-o", "json", *flags, stdin=json.dumps(body), check=False)


def test_kubectl_is_denied_warned_and_mutated(ostiary, plane):
    warning = forbid_labels("old", name="advise", validationActions=["Warn"])
    with enforced(ostiary, forbid_labels("bad"), warning, MUTATION):
        denied = kubectl_create(plane, pod(bad="1"))
        warned = kubectl_create(plane, pod(old="1"))
    assert denied.returncode == 1
    assert (
        '"validate.ostiary.svc-fail" denied the request: Policy forbid failed: a forbidden label'
        in denied.stderr
    )
    assert warned.stderr == "Warning: Policy advise failed: a forbidden label\n"
    assert json.loads(warned.stdout)["metadata"]["labels"] == {"old": "1", "team": "shop"}
    plane.api.delete("v1", "Pod", "web", "default")


def test_a_deployments_pods_come_out_mutated(ostiary, plane, api):
    with enforced(ostiary, MUTATION):
        plane.kubectl("create", "deployment", "shop", "--image=web:1", "--replicas=2")
        wait_for(lambda: len(api.list("v1", "Pod", "default", labelSelector="app=shop")) == 2)
    assert len(api.list("v1", "Pod", "default", labelSelector="app=shop,team=shop")) == 2


@pytest.mark.parametrize("flags", [(), ("--dry-run=server",)])
def test_a_policy_that_does_not_compile_is_refused_with_its_field(ostiary, plane, flags):
    done = kubectl_create(plane, cel_policy("broken", validations=[{"expression": "object.spec."}]), *flags)
    assert done.returncode == 1
    assert "ValidatingPolicy broken: spec.validations[0].expression" in done.stderr


@pytest.mark.parametrize(
    ("spec", "complaint"),
    [
        pytest.param({}, "either have KubernetesResource or APICall", id="no source"),
        pytest.param({"apiCall": {"urlPath": "/api", "data": [{"key": "a", "value": 1}]}}, "POST", id="data"),
        pytest.param({"apiCall": {"urlpath": "/api"}}, 'did you mean "urlPath"', id="misspelt"),
    ],
)
def test_an_invalid_global_entry_is_refused(ostiary, api, spec, complaint):
    entry = {
        "apiVersion": "kyverno.io/v2",
        "kind": "GlobalContextEntry",
        "metadata": {"name": "e"},
        "spec": spec,
    }
    assert complaint in refusal(api, entry)


def test_a_policy_that_is_nested_too_deeply_is_refused(ostiary, plane):
    data = json.loads('{"a":' * 300 + "1" + "}" * 300)
    done = kubectl_create(plane, classic("deep", {"mutate": {"patchStrategicMerge": data}}, "default"))
    assert "is nested over 100 deep" in done.stderr


def test_conditions_that_the_api_server_would_refuse_are_refused(ostiary, api):
    policy = classic("conditional", deny_if("a", "a"))
    policy["spec"]["webhookConfiguration"] = {"matchConditions": [{"name": "a b", "expression": "true"}]}
    assert "the API server refuses its match conditions" in refusal(api, policy)


def test_status_shows_generated_rules_and_the_spec_is_not_written(ostiary, api):
    policy = classic("autogen", {"validate": {"pattern": {"spec": {"hostPID": False}}}})
    with enforced(ostiary, policy):
        found = stored(api, policy)
    assert [rule["name"] for rule in found["status"]["autogen"]["rules"]] == [
        "autogen-only",
        "autogen-cronjob-only",
    ]
    assert found["metadata"]["generation"] == 1


def test_a_rule_sees_a_config_map_change(ostiary, api):
    switch = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "switch"}}
    api.apply(switch | {"data": {"closed": "no"}})
    entry = {"name": "switch", "configMap": {"name": "switch", "namespace": "default"}}
    with enforced(ostiary, classic("switched", deny_if("{{ switch.data.closed }}", "yes", entry))):
        assert not refusal(api, pod())
        api.apply(switch | {"data": {"closed": "yes"}})
        wait_for(lambda: "was blocked" in refusal(api, pod()))


def test_a_namespaced_policy_cannot_read_elsewhere(ostiary, api):
    path = "/api/v1/namespaces/{{ request.object.metadata.labels.peek }}/configmaps"
    rule = deny_if("{{ found.kind }}", "never", {"name": "found", "apiCall": {"urlPath": path}})
    with enforced(ostiary, classic("tenant", rule, "default")):
        assert not refusal(api, pod(peek="default"))
        assert 'may not reach configmaps in namespace "ostiary"' in " ".join(
            refusal(api, pod(peek="ostiary")).split()
        )


def test_exceptions_count_only_in_their_namespaces(ostiary, plane, api):
    def exception(namespace, name):
        spec = {
            "policyRefs": [{"name": "forbid", "kind": "ValidatingPolicy"}],
            "matchConditions": [{"name": "named", "expression": f"object.metadata.name == '{name}'"}],
        }
        metadata = {"name": name, "namespace": namespace}
        return {"apiVersion": CEL_API, "kind": "PolicyException", "metadata": metadata, "spec": spec}

    with enforced(ostiary, forbid_labels("bad")):
        assert "this exception has no effect" in kubectl_create(plane, exception("default", "mine")).stderr
        api.create(exception("ostiary", "granted"))
        wait_for(lambda: not refusal(api, pod("granted", bad="1")))
        assert "a forbidden label" in refusal(api, pod("mine", bad="1"))


@pytest.mark.parametrize(
    "setting",
    [
        {"resourceFilters": "[Pod,def*,spared-*]"},
        {"excludeUsernames": "car*, !carl"},
        {"excludeGroups": "interns"},
        {"excludeClusterRoles": "view"},
    ],
    ids=lambda setting: next(iter(setting)),
)
def test_settings_let_requests_through(ostiary, plane, api, setting):
    subjects = [{"kind": "Group", "name": "interns"}]
    binding = {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRoleBinding",
        "subjects": subjects,
    }
    api.apply(binding | {"metadata": {"name": "interns"}, "roleRef": {"kind": "ClusterRole", "name": "view"}})
    api.apply(binding | {"metadata": {"name": "editors"}, "roleRef": {"kind": "ClusterRole", "name": "edit"}})
    carol = {"Impersonate-User": "carol", "Impersonate-Group": "interns"}
    carl = {"Impersonate-User": "carl", "Impersonate-Group": "system:masters"}
    with enforced(ostiary, forbid_labels("bad")):
        wait_for(lambda: "a forbidden label" in refusal(api, pod("spared-1", bad="1"), carol))
        before = api.get("v1", "ConfigMap", "ostiary", "ostiary")["data"]
        api.patch("v1", "ConfigMap", "ostiary", "ostiary", {"data": setting})
        try:
            wait_for(lambda: not refusal(api, pod("spared-1", bad="1"), carol))
            assert "a forbidden label" in refusal(api, pod("other", bad="1"), carl)
        finally:
            api.patch(
                "v1", "ConfigMap", "ostiary", "ostiary", {"data": {key: before.get(key) for key in setting}}
            )


def test_a_client_with_no_certificate_is_turned_away(ostiary):
    unverified = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    unverified.check_hostname, unverified.verify_mode = False, ssl.CERT_NONE
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=unverified)
    )
    with pytest.raises(OSError, match=r"(?i)certificate|closed|reset|EOF|pipe"):
        opener.open(f"https://127.0.0.1:{ostiary.pods[0].port}/validate", b"{}", timeout=60)


def test_a_file_that_is_served_beside_a_cluster_keeps_its_policy_when_it_is_emptied(ostiary, plane, tmp_path):
    file = tmp_path / "policy.json"
    file.write_text(json.dumps(forbid_labels("filed", name="filed")))
    pair = tmp_path / "tls.pem"
    pair.write_bytes(b"".join(make_certificate("")))
    # With no Service of that name, it registers no webhook.
    flags = f"--kubeconfig={plane.kubeconfig}", "--name=filed", "--shadow", "--workers=1"
    with serving(file, *flags, f"--tls-cert={pair}", f"--tls-key={pair}") as gateway:
        file.write_text("")
        assert (
            "has become empty"
            in gateway.wait_for_event("policies not reloaded; the last good set keeps serving")["error"]
        )
        gateway.validate(review_of(pod(filed="yes")))
        assert gateway.metric("ostiary_reviews_total", outcome="denied") == 1
