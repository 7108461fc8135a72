"""Signed and unsigned images and manifests, through the real API server."""

import uuid

import pytest

from tests.support.api_client import ApiError, wait_for
from tests.support.cel_policies import checks, policy, resource
from tests.support.classic_policies import classic, condition, yaml
from tests.support.command import ostiary, write
from tests.support.control_plane import ControlPlane
from tests.support.installation import Installation
from tests.support.signed_images import NO_LOG, pod_of
from tests.support.signed_manifests import manifests_rule, signed_as

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def api(signed, tmp_path_factory):
    match = {"any": [{"resources": {"kinds": ["ConfigMap"], "names": ["forbidden"]}}]}
    body = classic({"match": match, "validate": {"message": "pushed", "deny": {}}}) | {
        "metadata": {"name": "pushed"}
    }
    file = write(tmp_path_factory.mktemp("pushed") / "policy.yaml", body)
    url = ostiary(
        "push", file, f"oci://{signed.host}/cluster:v1", f"--insecure-registry={signed.host}"
    ).out.strip()
    values = {"gateway.workers": 1, "imageSecrets": ["key"], "insecureRegistries": [signed.host]}
    values["gateway.extraArgs"] = [url]
    with ControlPlane() as plane, Installation(plane, namespace="ostiary", values=values):
        plane.api.create(resource("Secret", "key", "ostiary", stringData={"cosign.pub": signed.key}))
        yield plane.api


@pytest.mark.parametrize(("kind", "form"), [("classic", "tags"), ("cel", "bundles")])
def test_an_unsigned_pod_is_denied_and_a_signed_one_is_pinned(signed, api, kind, form):
    def create(name, image):
        try:
            return api.create(pod_of(image) | {"metadata": {"generateName": name, "namespace": "default"}})
        except ApiError as error:
            return str(error)

    if kind == "classic":
        body = signed.classic({"keys": {"secret": {"name": "key"}} | NO_LOG}, imageReferences=["*/tags:*"])
        denial = "no signatures found"
    else:
        body, denial = signed.cel(matchImageReferences=[{"glob": "*/bundles:*"}]), "Policy rule failed"
    api.create(body)
    unsigned, good = signed.image(form, "unsigned"), signed.image(form, "signed")
    wait_for(lambda: denial in create("unsigned", unsigned), "the unsigned Pod to be denied")
    stored = wait_for(lambda: isinstance(found := create("signed", good), dict) and found, "the signed Pod")
    assert stored["spec"]["containers"][0]["image"] == signed.pinned(form, "signed")
    if kind == "classic":
        path = f"/api/v1/namespaces/default/pods/{stored['metadata']['name']}/ephemeralcontainers"
        stored["spec"]["ephemeralContainers"] = [{"name": "debug", "image": unsigned}]
        with pytest.raises(ApiError, match=denial):
            api.request("PUT", path, stored)
        stored["spec"]["ephemeralContainers"] = [{"name": "debug", "image": good}]
        assert api.request("PUT", path, stored)["spec"]["ephemeralContainers"][0]["image"] == signed.pinned(
            form, "signed"
        )


POD = yaml("""
    serviceAccountName: default
    hostNetwork: false
    initContainers: [{name: first, image: first}]
    containers:
      - name: app
        image: app:1
        ports: [{containerPort: 80}]
        env: [{name: EMPTY, value: ""}, {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
        resources: {limits: {cpu: 0.5, memory: 1024Mi}}
        readinessProbe: {httpGet: {port: 80}, initialDelaySeconds: 0}
        volumeMounts: [{name: settings, mountPath: /etc/app, readOnly: false}]
    volumes: [{name: settings, configMap: {name: settings}}, {name: scratch, emptyDir: {}}]
""")
LABELS = {"labels": {"app": "a"}}
WORKLOAD = {"selector": {"matchLabels": {"app": "a"}}, "template": {"metadata": LABELS, "spec": POD}}
JOB = {"template": {"metadata": LABELS, "spec": POD | {"restartPolicy": "Never"}}}
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
BINDING = {"roleRef": {"kind": "Role", "name": "a"}, "subjects": [{"kind": "User", "name": "a"}]}
OBJECTS = [
    ("v1", "ConfigMap", {"data": {"a": "b"}}),
    ("v1", "Secret", {"stringData": {"a": "b"}}),
    ("v1", "ServiceAccount", {}),
    ("v1", "Pod", {"spec": POD}),
    ("v1", "Service", {"spec": {"type": "LoadBalancer", "ports": [{"port": 80}]}}),
    ("v1", "PersistentVolumeClaim", {"spec": CLAIM}),
    ("apps/v1", "Deployment", {"spec": WORKLOAD}),
    ("apps/v1", "DaemonSet", {"spec": WORKLOAD}),
    (
        "apps/v1",
        "StatefulSet",
        {"spec": WORKLOAD | {"volumeClaimTemplates": [{"metadata": {"name": "a"}, "spec": CLAIM}]}},
    ),
    ("batch/v1", "Job", {"spec": JOB}),
    ("batch/v1", "CronJob", {"spec": {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": JOB}}}),
    ("rbac.authorization.k8s.io/v1", "RoleBinding", BINDING),
    (
        "networking.k8s.io/v1",
        "NetworkPolicy",
        {"spec": {"ingress": [], "egress": [{"ports": [{"port": 53}]}]}},
    ),
]


def test_signed_manifests_are_admitted_as_written_and_changed_ones_are_not(api):
    """The API server fills in defaults before the webhook sees an object."""

    def denial(subject, send=api.create, **query):
        try:
            send(subject, **query)
        except ApiError as error:
            return str(error)
        return ""

    api.create(resource("Namespace", "signed", ""))
    denial(resource("ServiceAccount", "default", "signed"))
    rule = manifests_rule(kinds=[kind for _, kind, _ in OBJECTS])
    rule["match"]["any"][0]["resources"] |= {"namespaces": ["signed"], "names": ["it"]}
    policy = classic(rule, background=False)
    api.create(policy | {"metadata": {"name": "signed-manifests"}})
    manifests = [resource(kind, "it", "signed", version, **fields) for version, kind, fields in OBJECTS]
    for manifest in manifests:
        wait_for(
            lambda each=manifest: "message is missing" in denial(each, dryRun="All"),
            "the unsigned to be denied",
        )
    assert {each["kind"]: found for each in manifests if (found := denial(signed_as(each)))} == {}
    stored = api.get("v1", "ConfigMap", "it", "signed")
    assert denial(stored, api.replace) == ""
    assert "diff found; data.a" in denial(stored | {"data": {"a": "c"}}, api.replace)


@pytest.mark.parametrize("dialect", ["classic", "cel"])
def test_the_screen_and_the_gateway_follow_a_change_of_the_default_registry(api, dialect):
    """Each check is of constants alone, which a compiler or the screen might work out once and for all."""

    def is_admitted():
        try:
            return api.create(resource("ServiceAccount", f"probe-{uuid.uuid4()}", "default"))
        except ApiError:
            return False

    def set_default(host):
        path = "/api/v1/namespaces/ostiary/configmaps/ostiary"
        stored = api.request("GET", path)
        api.request("PUT", path, stored | {"data": stored["data"] | {"defaultRegistry": host}})

    if dialect == "classic":
        test = condition("{{ image_normalize('app') }}", "Equals", "classic.test/app:latest")
        accounts = {"any": [{"resources": {"kinds": ["ServiceAccount"]}}]}
        body = classic({"match": accounts, "validate": {"deny": {"conditions": [test]}}})
    else:
        rule = {
            "apiGroups": [""],
            "apiVersions": ["v1"],
            "operations": ["CREATE"],
            "resources": ["serviceaccounts"],
        }
        validations = checks("image('app').registry() != 'cel.test'")
        body = policy("ValidatingPolicy", matchConstraints={"resourceRules": [rule]}, validations=validations)
    api.create(body | {"metadata": {"name": "short-names"}})
    set_default(f"{dialect}.test")
    wait_for(lambda: not is_admitted(), "the new default to count")
    set_default("docker.io")
    wait_for(is_admitted, "the old default to count again")


def test_a_replica_serves_policies_from_a_registry(api):
    with pytest.raises(ApiError, match="pushed"):
        api.create(resource("ConfigMap", "forbidden", "default"))
    assert api.create(resource("ConfigMap", "welcome", "default"))
