"""`plan` and generated exceptions, held to what the API server and the real controllers then do."""

import json
import secrets
import time

import pytest
import yaml

from ostiary.model.expiry import expiry_of
from tests.support import command
from tests.support.api_client import wait_for
from tests.support.cluster_cases import conditions, enforced, refusal, wait_until_ready
from tests.support.samples import classic, rule, thing, validating
from tests.support.workloads import HAS_TEAM, NO_AUTOGEN, needs_team, workload

pytestmark = pytest.mark.cluster


@pytest.fixture
def shop(api):
    name = f"shop-{secrets.token_hex(3)}"
    api.create(thing("v1", "Namespace", name))
    wait_for(lambda: api.get("v1", "ServiceAccount", "default", name))
    yield name
    for version in ("kyverno.io/v2", "policies.kyverno.io/v1"):
        for each in api.list(version, "PolicyException"):
            api.delete(version, "PolicyException", each["metadata"]["name"], each["metadata"]["namespace"])
    for kind in ("Deployment", "StatefulSet"):
        api.request("DELETE", api.path("apps/v1", kind, None, name))


@pytest.fixture
def run(plane, ostiary):
    return lambda *words: command.ostiary(*words, "--kubeconfig", plane.kubeconfig)


def pods(api, namespace, app):
    return api.list("v1", "Pod", namespace, labelSelector=f"app={app}")


def loses_its_pods(api, namespace, app):
    """Delete them, and see whether their controller is refused new ones."""

    def refusals():
        events = api.list("v1", "Event", namespace, fieldSelector="reason=FailedCreate")
        return [
            each for each in events if each["involvedObject"]["name"] == owner and "denied" in each["message"]
        ]

    (pod,) = wait_for(lambda: pods(api, namespace, app))
    owner, uid = pod["metadata"]["ownerReferences"][0]["name"], pod["metadata"]["uid"]
    api.delete("v1", "Pod", pod["metadata"]["name"], namespace)
    wait_for(lambda: refusals() or any(each["metadata"]["uid"] != uid for each in pods(api, namespace, app)))
    return bool(refusals())


def test_plan_names_exactly_the_workloads_that_are_then_denied(ostiary, api, run, shop, tmp_path):
    old = validating("pods", HAS_TEAM, validationActions=["Audit"], autogen=NO_AUTOGEN)
    mends = rule("r", mutate={"patchStrategicMerge": {"metadata": {"labels": {"team": "x"}}}})
    mends["match"]["any"][0]["resources"]["selector"] = {"matchLabels": {"app": "mended"}}
    new = [old | {"spec": old["spec"] | {"validationActions": ["Deny"]}}, classic("mends", mends)]
    apps = dict.fromkeys(
        ("bad", "mended", "excepted", "excepted-too", "self-excepted", "spared"), "Deployment"
    )
    apps |= {"db": "StatefulSet"}
    for body in [
        *(workload(kind, name, shop) for name, kind in apps.items()),
        workload("Deployment", "good", shop, team="a"),
    ]:
        api.create(body)
    bare = [workload("Pod", name, shop) for name in ("bare", "filtered", "conditioned")]
    for body in bare:
        api.create(body)
    for app in apps:
        wait_for(lambda app=app: pods(api, shop, app))
    before = api.get("v1", "ConfigMap", "ostiary", "ostiary")["data"]
    settings = {
        "resourceFilters": f"{before['resourceFilters']} [Pod,{shop},filtered]",
        "webhooks": json.dumps(
            {
                "objectSelector": {
                    "matchExpressions": [{"key": "app", "operator": "NotIn", "values": ["spared"]}]
                }
            }
        ),
        "matchConditions": json.dumps(
            [{"name": "a", "expression": "request.?name.orValue('') != 'conditioned'"}]
        ),
    }
    api.patch("v1", "ConfigMap", "ostiary", "ostiary", {"data": settings})
    try:
        with enforced(ostiary, old):
            for name, flags in (("excepted", []), ("self-excepted", ["--exception-namespace", shop])):
                api.create(
                    yaml.safe_load(run("exception", "pods", f"Deployment/{name}", "-n", shop, *flags).out)
                )
            done = run("plan", command.write(tmp_path / "new.yaml", *new), "--cluster", "-n", shop, "-o=json")
            applied = run("apply", "--cluster", "-n", shop).out
            with enforced(ostiary, *new):
                denied = {app for app in (*apps, "good") if loses_its_pods(api, shop, app)}
                denied |= {each["metadata"]["name"] for each in bare if "denied" in refusal(api, each)}
    finally:
        api.patch(
            "v1", "ConfigMap", "ostiary", "ostiary", {"data": {key: before.get(key) for key in settings}}
        )
    plan = json.loads(done.out)
    assert denied == {"bad", "excepted-too", "self-excepted", "db", "bare"}
    assert (done.code, sorted(each["name"] for each in plan["denied"])) == (1, sorted(denied))
    assert [each["name"] for each in plan["changed"]] == ["mended"]
    assert "skip: 1 " in applied


def test_an_exception_lets_a_deployments_pods_run_and_stops_on_time(ostiary, api, run, shop):
    """No Ostiary controller runs here. The Deployment needs one exception of each API."""
    policies = [needs_team(each, name=each) for each in ("classic", "cel")]
    web = workload("Deployment", "web", shop)

    def grant(policy, ttl):
        exception = yaml.safe_load(run("exception", policy, "deployment/web", "-n", shop, "--ttl", ttl).out)
        api.apply(exception)
        wait_for(lambda: conditions(api, exception))
        return exception

    with enforced(ostiary, *policies):
        for policy in ("classic", "cel"):
            assert "denied" in refusal(api, web)
            wait_until_ready(api, grant(policy, "1h"))
        api.create(web)
        (pod,) = wait_for(lambda: pods(api, shop, "web"))
        metadata = {
            key: pod["metadata"][key] for key in ("namespace", "labels", "ownerReferences", "generateName")
        }
        child = workload("Pod", "") | {"metadata": metadata}
        controller = {"Impersonate-User": "system:serviceaccount:kube-system:replicaset-controller"}
        assert not refusal(api, child, controller)
        forged = refusal(api, child)
        assert "needs a team" in forged
        assert "Policy cel failed" in forged
        assert "denied" in refusal(api, workload("Deployment", "web-admin", shop))

        exceptions = [grant(policy, "4s") for policy in ("classic", "cel")]
        ends = list(map(expiry_of, exceptions))
        while True:
            sent, answer, received = time.time(), refusal(api, child, controller), time.time()
            assert not answer or received >= min(ends)
            if sent >= max(ends):
                break
            time.sleep(0.1)
        assert "needs a team" in answer
        assert "Policy cel failed" in answer
        assert loses_its_pods(api, shop, "web")
        for each in exceptions:
            wait_for(lambda each=each: "expired on" in conditions(api, each)[0]["message"])


def test_an_exception_that_lifts_nothing_is_flagged_by_its_status_and_by_doctor(ostiary, api, run, shop):
    def exception(name, namespace, policy):
        references = [{"kind": "ValidatingPolicy", "name": policy}]
        return thing(
            "policies.kyverno.io/v1", "PolicyException", name, namespace, spec={"policyRefs": references}
        )

    flagged = {
        f'do not count in namespace "{shop}"': exception("astray", shop, "later"),
        'there is no ValidatingPolicy "later"': exception("early", "ostiary", "later"),
    }
    for cause, body in flagged.items():
        api.create(body)
        (ready,) = wait_for(lambda body=body: conditions(api, body))
        assert ready["status"] == "False"
        assert cause in ready["message"]
    report = run("doctor").out
    assert all(cause in report for cause in flagged)
    with enforced(ostiary, needs_team("cel", name="later")):
        wait_until_ready(api, body)
