"""Kyverno's real CRDs, reports from its real CLI, and a stand-in for its server. The tests run in order."""

import base64
import json
import re
import shlex
import subprocess
import time
from pathlib import Path

import pytest
import yaml

from tests.e2e.adopting.kubelet import FollowedRelease, repeating
from tests.e2e.adopting.old_engines import MUTATING, VALIDATING, WEBHOOKS, StandInKyverno, deployment
from tests.e2e.adopting.writes import refusal, stream_of_writes
from tests.support.api_client import wait_for
from tests.support.chart import CHART, helm
from tests.support.command import write
from tests.support.needs import program, shared
from tests.support.samples import classic, classic_exception, pod, rule, thing

pytestmark = pytest.mark.cluster

RBAC = "rbac.authorization.k8s.io/v1"
OURS = {"app.kubernetes.io/part-of": "kyverno", "app.kubernetes.io/version": "3.7.1"}
SPARED = {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["kube-system"]}
# The keys that Kyverno's chart writes. Here only a filter keeps Kyverno from its own namespace.
SETTINGS = {
    "resourceFilters": "[*/*,kyverno,*] [Event,*,*] [*/*,kube-system,*] [Node/?*,*,*] [*/*,argocd,*] "
    "[*/*,ostiary,*] [ConfigMap,*,kube-root-ca*] [ConfigMap,*,filtered-*]",
    "webhooks": json.dumps({"namespaceSelector": {"matchExpressions": [SPARED]}}),
    "webhookAnnotations": '{"admissions.enforcer/disabled":"true"}',
    "excludeGroups": "system:nodes",
    "defaultRegistry": "docker.io",
    "enableDefaultRegistryMutation": "true",
    "generateSuccessEvents": "false",
    "updateRequestThreshold": "1000",
}
NEEDS_TEAM = {"failureAction": "Enforce", "pattern": {"metadata": {"labels": {"team": "?*"}}}}
UNLIKE = {"key": "{{ request.object.data.size || 'abc' }}", "operator": "NotEquals", "value": "abc"}
APPEND = '[{"op": "add", "path": "/spec/ports/-", "value": {"name": "extra", "port": 9}}]'
QUOTA = {"apiVersion": "v1", "kind": "ResourceQuota", "name": "quota", "synchronize": True}
QUOTA |= {"namespace": "{{request.object.metadata.name}}", "data": {"spec": {"hard": {"pods": "5"}}}}
TENANTS = {"any": [{"resources": {"kinds": ["Namespace"], "names": ["tenant-*"]}}]}
TEAM = classic("team", rule("labelled", ["ConfigMap", "Pod"], validate=NEEDS_TEAM))
TEAM["metadata"]["annotations"] = {"pod-policies.kyverno.io/autogen-controllers": "none"}
SIZED = classic("sized", rule("size", ["ConfigMap"], validate={"deny": {"conditions": {"all": [UNLIKE]}}}))
POLICIES = [
    TEAM,
    SIZED,
    classic(
        "stamp",
        rule("add", ["ConfigMap"], mutate={"patchStrategicMerge": {"metadata": {"labels": {"seen": "yes"}}}}),
    ),
    classic("port", rule("append", ["Service"], mutate={"patchesJson6902": APPEND})),
    classic("quota", rule("make", generate=QUOTA) | {"match": TENANTS}),
]
EXCEPTION = classic_exception("legacy", "team", ["labelled"], kinds=["ConfigMap"], names=["legacy-*"])
EXCEPTION["metadata"]["namespace"] = "waivers"
ACCEPTED = [
    "--accept=twice:ClusterPolicy/port",
    "--accept=*:ClusterPolicy/sized",
    "--accept=mutation:Service",
]


def config_map(name, namespace="shop", labels=None, **data):
    return thing("v1", "ConfigMap", name, namespace, labels, data=data)


VIOLATIONS = [config_map("bad"), pod("bad", "shop")]
ALLOWED = [
    config_map("good", labels={"team": "a"}),
    config_map("legacy"),
    config_map("filtered"),
    config_map("own", "argocd"),
]


def is_filtered(request):
    is_elsewhere = request.get("namespace") in ("kyverno", "argocd", "ostiary")
    return is_elsewhere or request.get("name", "").startswith(("filtered-", "kube-root-ca"))


def validate(request):
    labels = request["object"]["metadata"].get("labels", {})
    if (
        is_filtered(request)
        or "team" in labels
        or request["name"].startswith("legacy-")
        or "ostiary.io/call" in labels
    ):
        return {}
    return {
        "allowed": False,
        "status": {"message": "blocked due to the following policies\n\nteam:\n  labelled: no"},
    }


def mutate(request):
    if is_filtered(request) or request["kind"]["kind"] != "ConfigMap":
        return {}
    labels = request["object"]["metadata"].get("labels", {}) | {"seen": "yes"}
    patch = json.dumps([{"op": "add", "path": "/metadata/labels", "value": labels}])
    return {"patchType": "JSONPatch", "patch": base64.b64encode(patch.encode()).decode()}


def quotas(api):
    return {
        each["metadata"]["namespace"]: each["metadata"]["uid"] for each in api.list("v1", "ResourceQuota")
    }


def tenants(api):
    return [
        each["metadata"]
        for each in api.list("v1", "Namespace")
        if each["metadata"]["name"].startswith("tenant-")
    ]


def generate(api):
    present = quotas(api)
    for tenant in (each for each in tenants(api) if each["name"] not in present):
        origin = {
            "policy-name": "quota",
            "policy-namespace": "",
            "rule-name": "make",
            "trigger-uid": tenant["uid"],
        }
        origin |= {
            "trigger-kind": "Namespace",
            "trigger-version": "v1",
            "trigger-group": "",
            "trigger-namespace": "",
        }
        labels = {f"generate.kyverno.io/{key}": value for key, value in origin.items()}
        api.create(thing("v1", "ResourceQuota", "quota", tenant["name"], labels, **QUOTA["data"]))


def write_reports(api, objects, folder):
    files = (
        write(folder / "policies.yaml", TEAM, SIZED),
        "--resource",
        write(folder / "objects.yaml", *objects),
    )
    command = [program("kyverno"), "apply", *files, "--policy-report", "--output-format=json"]
    printed = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    results = [
        each for line in printed.splitlines() if line.startswith("{") for each in json.loads(line)["results"]
    ]
    for body in objects:
        own = [dict(each) for each in results if each["resources"][0]["name"] == body["metadata"]["name"]]
        scope = [each.pop("resources")[0] for each in own][-1]
        report = thing("wgpolicyk8s.io/v1alpha2", "PolicyReport", body["metadata"]["uid"], "shop")
        api.create(report | {"scope": scope, "results": own})


@pytest.fixture(scope="module")
def kyverno(plane, servers, tmp_path_factory):
    api = plane.api
    plane.kubectl("create", "-R", "-f", shared("corpus/kyverno/config/crds"))
    plane.wait_for_crds()
    objects = [
        thing("v1", "Namespace", name) for name in ("kyverno", "shop", "argocd", "waivers", "tenant-first")
    ]
    objects.append(thing("v1", "ConfigMap", "kyverno", "kyverno", OURS, data=SETTINGS))
    flags = {
        "admission": [
            "--enablePolicyException=true",
            "--exceptionNamespace=waivers",
            "--webhookTimeout",
            "10",
        ],
        "background": [],
        "reports": ["--backgroundScanInterval=2h"],
    }
    for component, words in flags.items():
        labels = OURS | {"app.kubernetes.io/component": f"{component}-controller"}
        container = {"name": "kyverno", "image": "reg.kyverno.io/kyverno/kyverno:v1.17.1"}
        name, replicas = f"kyverno-{component}-controller", 1 + (component == "admission")
        objects += deployment(
            name, "kyverno", labels, container, words, replicas, KYVERNO_NAMESPACE="kyverno"
        )
    extra = [{"apiGroups": ["batch"], "resources": ["jobs"], "verbs": ["create"]}]
    account = {"kind": "ServiceAccount", "name": "kyverno-background-controller", "namespace": "kyverno"}
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "kyverno:additional"}
    objects.append(thing(RBAC, "ClusterRole", role["name"], labels=OURS, rules=extra))
    objects.append(
        thing(RBAC, "ClusterRoleBinding", role["name"], labels=OURS, roleRef=role, subjects=[account])
    )
    for body in (*objects, *POLICIES, EXCEPTION):
        api.create(body)
    stored = [config_map("old-violator"), config_map("numeric", labels={"team": "a"}, size="123")]
    write_reports(api, [api.create(each) for each in stored], tmp_path_factory.mktemp("reports"))
    engine = StandInKyverno(api, *servers, lambda: generate(api))
    servers[0].script, servers[1].script = engine.answering(validate), engine.answering(mutate)
    with repeating(engine.tick):
        wait_for(
            lambda: (
                "kyverno.svc" in refusal(api, thing("v1", "ConfigMap", "first", "default")) and quotas(api)
            ),
            "Kyverno to enforce",
        )
        yield engine


def replicas(api):
    return [each["spec"]["replicas"] for each in api.list("apps/v1", "Deployment", "kyverno")]


def switch_findings(run):
    rows = json.loads(run("doctor", "--output-format=json", code=None))
    return [(row["level"], row["text"]) for row in rows if row["check"] == "switch"]


def test_look_writes_kyvernos_settings_and_names_what_would_change(kyverno, run, plane):
    broken = classic(
        "odd", rule("r", validate={"deny": {"conditions": {"all": [UNLIKE | {"key": "{{ a[ }}"}]}}})
    )
    plane.api.create(broken)
    try:
        said = run("adopt", "look")
        run("adopt", "look")
    finally:
        plane.api.delete("kyverno.io/v1", "ClusterPolicy", "odd")
    values = yaml.safe_load(Path("ostiary-values.yaml").read_text())
    assert values["exceptionNamespaces"] == ["waivers"]
    assert values["config"]["resourceFilters"] == SETTINGS["resourceFilters"]
    assert values["config"]["excludePolicies"] == ["ClusterPolicy/odd"]
    assert '"values":["kyverno"]' in values["config"]["webhooks"]
    assert values["controller"]["extraRules"][0]["resources"] == ["jobs"]
    assert values["reports"] == {"api": "wgpolicyk8s.io", "scanInterval": "2h"}
    assert {"stays:ClusterPolicy/odd", "twice:ClusterPolicy/port"} <= set(said.split())
    assert "twice:ClusterPolicy/stamp" not in said
    assert "webhookTimeout" in said
    assert helm("template", CHART, "--values=ostiary-values.yaml").returncode == 0
    assert "is not a file that this command wrote" in run("adopt", "look", "--output=small.yaml", code=1)


def test_the_switch_and_its_undoing_admit_no_violation_and_lose_nothing(kyverno, run, plane):
    api, made = plane.api, quotas(plane.api)
    crd = ("apiextensions.k8s.io/v1", "CustomResourceDefinition", "clusterpolicies.kyverno.io")
    theirs = api.get(*crd)["spec"]
    with (
        FollowedRelease(plane),
        stream_of_writes(api, VIOLATIONS, ALLOWED) as deniers,
        repeating(lambda: api.create(thing("v1", "Namespace", f"tenant-{time.monotonic_ns()}")), 2),
    ):
        run("adopt", "take-over", "--dry-run")
        assert api.get("v1", "Namespace", "ostiary") is None

        said = run("adopt", "compare", "--values=small.yaml", code=1)
        assert "only Ostiary finds a violation by ConfigMap shop/numeric" in said
        assert "the engines leave .spec.ports[] different" in said  # The stand-in skips that mutation.
        assert re.search(r"Compared 4 reported results and [1-9]\d* dry runs; differences: 2\.", said)
        assert switch_findings(run) == [("warn", "Kyverno enforces, and Ostiary is only its shadow")]
        assert "has the rights that the gateway needs" in run("doctor", code=None)

        said = run("adopt", "take-over", *ACCEPTED[1:], code=1)
        assert said.strip().endswith("accept them with: --accept=twice:ClusterPolicy/port")
        said = run("adopt", "take-over", *ACCEPTED, "--set=config.webhooks=", "--accept=*", code=1)
        assert "Ostiary does not spare the namespace kyverno" in said
        assert deniers == {"validate.kyverno.svc-fail"}

        run("adopt", "look")
        run("adopt", "take-over", *ACCEPTED, "--values=ostiary-values.yaml")
        assert replicas(api) == [0, 0, 0]
        assert "kyverno" not in plane.kubectl("get", f"{VALIDATING},{MUTATING}").stdout
        assert api.get("v1", "ConfigMap", "kyverno", "kyverno")["data"] == SETTINGS
        assert "Step 3: nothing to do" in run("adopt", "take-over")
        assert [level for level, _ in switch_findings(run)] == ["ok"]
        assert "adopt undo" in run("uninstall", code=1)
        api.create(thing("v1", "Namespace", "tenant-of-ostiary"))
        wait_for(lambda: "tenant-of-ostiary" in quotas(api), "Ostiary to generate")
        assert "validate.ostiary.svc-fail" in deniers
        made |= quotas(api) | made

        run("adopt", "undo")
        assert replicas(api) == [2, 1, 1]
        assert api.get(WEBHOOKS, VALIDATING, "ostiary-resources") is None
        assert "done" not in run("adopt", "undo", "--force").replace("is done already", "")
    assert made.items() <= quotas(api).items()
    wait_for(lambda: quotas(api).keys() == {each["name"] for each in tenants(api)}, "every tenant's quota")
    assert api.get(*crd)["spec"] == theirs
    assert "ostiary" not in plane.kubectl("get", "clusterroles,clusterrolebindings").stdout


@pytest.mark.lengthy
def test_gitops_files_make_the_same_switch_and_kyverno_goes_without_its_crds(kyverno, run, plane):
    api, folder = plane.api, Path("git")
    kept = {}

    def sync():
        """As a GitOps tool would: the patches are applied, and one that is dropped is taken back."""
        release = ("ostiary", CHART, "--namespace=ostiary", "--create-namespace", "--values=small.yaml")
        if kept.get("values") != (text := (folder / "ostiary-values.yaml").read_text()):
            kept["values"] = text
            assert (
                helm("upgrade", "--install", *release, f"--values={folder}/ostiary-values.yaml").returncode
                == 0
            )
        path = folder / "kyverno-patches.yaml"
        patches = list(yaml.safe_load_all(path.read_text())) if path.exists() else []
        for patch in patches:
            api.patch(patch["apiVersion"], patch["kind"], patch["metadata"]["name"], "kyverno", patch)
        if all(each["kind"] != "ConfigMap" for each in patches):
            api.patch("v1", "ConfigMap", "kyverno", "kyverno", {"data": SETTINGS})

    with FollowedRelease(plane), stream_of_writes(api, VIOLATIONS, ALLOWED):
        for handed_over in (1, 1, 3, 6, 8, 9):
            before = replicas(api), api.get("v1", "ConfigMap", "kyverno", "kyverno")
            said = run("adopt", "take-over", *ACCEPTED, f"--gitops={folder}", code=1)
            assert f"Step {handed_over} is yours" in said
            assert before == (replicas(api), api.get("v1", "ConfigMap", "kyverno", "kyverno"))
            for command in re.findall(r"`kubectl (delete .*?)`", said):
                assert switch_findings(run) == [
                    ("warn", "Ostiary enforces, but Kyverno is only partly stopped")
                ]
                plane.kubectl(*command.split())
            sync()
        run("adopt", "take-over", f"--gitops={folder}")
        ((_, advice),) = switch_findings(run)
        for command in re.findall(r"^  kubectl (.*)", advice, re.MULTILINE):
            plane.kubectl(*shlex.split(command))
        assert replicas(api) == []
        assert api.get(RBAC, "ClusterRole", "kyverno:additional") is None
        assert api.get("kyverno.io/v2", "PolicyException", "legacy", "waivers")


@pytest.mark.lengthy
def test_uninstall_finishes_for_an_installation_that_was_down(kyverno, run, plane):
    def ready():
        policies = plane.api.list("kyverno.io/v1", "ClusterPolicy")
        return {each["status"]["conditions"][0]["status"] for each in policies}

    assert ready() == {"True"}
    assert helm("uninstall", "ostiary", "--namespace=ostiary").returncode == 0
    wait_for(
        lambda: "policies claim to be ready" in run("doctor", code=1), "the webhooks to go", interval=0.5
    )
    run("uninstall")
    assert ready() == {"False"}
    assert (
        "ostiary"
        not in plane.kubectl("-n=ostiary", "get", "clusterroles,serviceaccounts,secrets,leases").stdout
    )
