"""A template from Gatekeeper's library, an audit by the real `opa`, and a stand-in for Gatekeeper's server."""

import json
import subprocess
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml

from ostiary.dialects.defined_kinds import defined_crd
from ostiary.documents.document import Document
from tests.e2e.adopting.kubelet import FollowedRelease, repeating
from tests.e2e.adopting.old_engines import VALIDATING, WEBHOOKS, StandInEngine, deployment, webhook
from tests.e2e.adopting.writes import refusal, stream_of_writes
from tests.support.api_client import wait_for
from tests.support.chart import of_kind
from tests.support.needs import program, shared
from tests.support.samples import pod, thing

pytestmark = pytest.mark.cluster

HOME, SYSTEM = "gatekeeper-system", {"gatekeeper.sh/system": "yes"}
IGNORE = "admission.gatekeeper.sh/ignore"
CONFIGURATION = (WEBHOOKS, VALIDATING, "gatekeeper-validating-webhook-configuration")
PARAMETERS = {"labels": [{"key": "team"}]}
MATCH = {"kinds": [{"apiGroups": [""], "kinds": ["Pod"]}], "excludedNamespaces": ["ostiary", "legacy"]}
CONSTRAINT = thing(
    "constraints.gatekeeper.sh/v1beta1",
    "K8sRequiredLabels",
    "team",
    spec={"match": MATCH, "parameters": PARAMETERS},
)


def validate(request):
    """It differs from the constraint in one way, which only a dry run can show."""
    body = request.get("object") or {}
    is_judged = body.get("kind") == "Pod" and request["namespace"] not in ("ostiary", "legacy")
    if is_judged and ("team" not in body["metadata"].get("labels", {}) or body["spec"].get("hostPID")):
        return {"allowed": False, "status": {"code": 403, "message": "[team] you must provide labels"}}
    return {}


def audit(template, pods, folder):
    target = template["spec"]["targets"][0]
    (folder / "policy.rego").write_text(target.get("rego") or target["code"][-1]["source"]["rego"])
    query = "[o.metadata | o := input.pods[_]; data.k8srequiredlabels.violation[_] with input as {%s}]"
    given = f'"review": {{"object": o}}, "parameters": {json.dumps(PARAMETERS)}'
    command = [
        program("opa"),
        "eval",
        "--v0-compatible",
        "-I",
        "-fraw",
        "-d",
        folder / "policy.rego",
        query % given,
    ]
    done = subprocess.run(
        command, input=json.dumps({"pods": pods}), capture_output=True, text=True, check=True
    )
    listed = [
        {"group": "", "kind": "Pod", "namespace": each["namespace"], "name": each["name"]}
        for each in json.loads(done.stdout)
    ]
    now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    return {"auditTimestamp": now, "totalViolations": len(listed), "violations": listed}


@pytest.fixture(scope="module")
def gatekeeper(plane, servers, tmp_path_factory):
    api = plane.api
    template = yaml.safe_load(
        shared("corpus/gatekeeper-library/library/general/requiredlabels/template.yaml").read_text()
    )
    for name, crd in of_kind("CustomResourceDefinition").items():
        if name.endswith("gatekeeper.sh"):
            api.create(crd | {"metadata": {"name": name, "labels": SYSTEM}})
    api.create(defined_crd(Document(wait_for(lambda: api.create(template))), {}))
    for name in (HOME, "shop", "legacy", "exempt-a"):
        api.create(
            thing("v1", "Namespace", name, labels={IGNORE: "yes"} if name in (HOME, "exempt-a") else None)
        )
    container = {"name": "manager", "image": "openpolicyagent/gatekeeper:v3.20.0"}
    flags = ["--operation=webhook", f"--exempt-namespace={HOME}", "--exempt-namespace-prefix=exempt-"]
    for body in (
        *deployment("gatekeeper-audit", HOME, SYSTEM, container, ["--operation=audit"]),
        *deployment("gatekeeper-controller-manager", HOME, SYSTEM, container, flags, 3),
    ):
        api.create(body)
    wait_for(lambda: api.get("v1", "ServiceAccount", "default", "exempt-a"))
    for each in (pod("old", "shop"), pod("fine", "shop", team="a")):
        wait_for(lambda each=each: api.create(each))
    pods = wait_for(lambda: len(found := api.list("v1", "Pod")) == 6 and found, "Gatekeeper's Pods")
    time.sleep(1)  # An audit says nothing of an object from its own second.
    wait_for(lambda: api.create(CONSTRAINT))
    status = {"status": audit(template, pods, tmp_path_factory.mktemp("audit"))}
    api.patch(CONSTRAINT["apiVersion"], CONSTRAINT["kind"], "team", None, status, subresource="status")
    engine = StandInEngine(api, HOME, "gatekeeper-controller-manager")
    servers[0].script = engine.answering(validate)
    selector = {"matchExpressions": [{"key": IGNORE, "operator": "DoesNotExist"}]}
    hook = webhook(
        "validation.gatekeeper.sh", servers[0], ["*"], "*", failurePolicy="Ignore", namespaceSelector=selector
    )
    api.create(thing(*CONFIGURATION, labels=SYSTEM, webhooks=[hook]))
    with repeating(engine.tick):
        wait_for(lambda: "denied" in refusal(api, pod("first", "default")), "Gatekeeper to enforce")
        yield engine


def test_the_switch_is_undone_with_ostiary_down_and_no_violation_is_admitted(gatekeeper, run, plane):
    api, allowed = (
        plane.api,
        [pod("good", "shop", team="a"), pod("excluded", "legacy"), pod("exempt", "exempt-a")],
    )
    registered = api.get(*CONFIGURATION)["webhooks"]
    with FollowedRelease(plane) as release, stream_of_writes(api, [pod("bad", "shop")], allowed) as deniers:
        assert {"setting:kube-system", "setting:failurePolicy"} <= set(run("adopt", "look").split())
        assert yaml.safe_load(Path("ostiary-values.yaml").read_text())["config"]["resourceFilters"] == ""

        said = run("adopt", "compare", "--values=small.yaml", "--samples=40", "--accept=setting:*", code=1)
        assert "only Gatekeeper denies a privileged copy of Pod shop/" in said
        assert "only Ostiary" not in said
        assert "Compared 0 reported" not in said

        run("adopt", "take-over", "--accept=setting:*", "--accept=verdict:K8sRequiredLabels/team")
        assert not api.list("v1", "Pod", HOME)
        api.patch("v1", "Namespace", "default", None, {"metadata": {"labels": {IGNORE: "yes"}}})
        assert "validate.ostiary.svc-fail" in refusal(api, pod("bad", "default"))
        assert deniers == {"validation.gatekeeper.sh", "validate.ostiary.svc-fail"}

        allowed.clear()
        release.crash()
        assert "will exempt the namespace default" in run("adopt", "undo")
        assert api.get(*CONFIGURATION)["webhooks"] == registered
        assert [each["spec"]["replicas"] for each in api.list("apps/v1", "Deployment", HOME)] == [1, 3]
        assert "validation.gatekeeper.sh" in refusal(api, pod("bad", "shop"))
        assert not refusal(api, pod("good", "shop", team="a"))
