"""Runs the commands of docs/from-kyverno.md, and replays what a real API server sent."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.api_client import wait_for
from tests.support.command import ostiary, write
from tests.support.control_plane import ControlPlane
from tests.support.installation import Installation
from tests.support.needs import ROOT, program, shared
from tests.support.samples import classic, pod, rule, thing, validating

pytestmark = pytest.mark.cluster

CHECK, SHADOW, REPLAY, SWITCH, BACK = re.findall(
    r"```sh\n(.*?)```", (ROOT / "docs/from-kyverno.md").read_text(), re.DOTALL
)
# What needs a kubelet: Pods' readiness, and copying out of one.
WITHOUT_A_KUBELET = """
kubectl() {
  case " $* " in
    *" rollout status "*) ;;
    *" cp "*) mkdir -p "${!#}" && mv -f "$VOLUME_COPY"/* "${!#}" 2>/dev/null || true ;;
    *) command kubectl "$@" ;;
  esac
}
"""
PLANTED = "planted-value"
POLICIES = [
    classic(
        "team",
        rule(
            "labelled",
            validate={"failureAction": "Enforce", "pattern": {"metadata": {"labels": {"team": "?*"}}}},
        ),
    ),
    classic(
        "stamp", rule("add", mutate={"patchStrategicMerge": {"metadata": {"labels": {"stamped": "yes"}}}})
    ),
    validating(
        "named",
        "object.metadata.name != ''",
        resources=("secrets",),
        validationActions=["Audit"],
        failurePolicy="Ignore",
    ),
]
CONTAINERS = {
    "spec": {"containers": [{"name": "c", "image": "a:1", "env": [{"name": "A", "value": PLANTED}]}]}
}
KYVERNO = {
    "replicas": 2,
    "selector": {"matchLabels": {"app": "kyverno"}},
    "template": {"metadata": {"labels": {"app": "kyverno"}}, **CONTAINERS},
}


class Guided(Installation):
    """Helm is run by the guide."""

    def helm(self, *words):
        self.shell(SHADOW)


@pytest.fixture(scope="module")
def plane():
    with ControlPlane() as plane:
        plane.kubectl("apply", "--server-side", "-R", "-f", shared("corpus/kyverno/config/crds"))
        plane.wait_for_crds()
        webhook = thing(
            "admissionregistration.k8s.io/v1",
            "ValidatingWebhookConfiguration",
            "kyverno-resource-validating-webhook-cfg",
            labels={"webhook.kyverno.io/managed-by": "kyverno"},
        )
        deployment = thing("apps/v1", "Deployment", "kyverno-admission-controller", "kyverno", spec=KYVERNO)
        apply(plane, thing("v1", "Namespace", "kyverno"), deployment, webhook, *POLICIES)
        wait_for(lambda: plane.api.get("v1", "ServiceAccount", "default", "default"), "the default account")
        yield plane


def apply(plane, *objects, check=True):
    return plane.kubectl(
        "apply",
        "-f",
        "-",
        stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}),
        check=check,
    )


def admits(plane, subject):
    return (
        plane.kubectl(
            "create", "--dry-run=server", "-f", "-", stdin=json.dumps(subject), check=False
        ).returncode
        == 0
    )


def test_the_guide_leads_from_kyverno_to_ostiary_and_back(plane, tmp_path):
    (tmp_path / "manifests").symlink_to(ROOT / "manifests")
    volume = tmp_path / "volume"
    folders = {str(Path(path).parent) for path in (sys.executable, *map(program, ("kubectl", "helm", "jq")))}
    environment = os.environ | {
        "PATH": os.pathsep.join(
            (*sorted(folders, key=lambda each: each.startswith("/usr")), os.environ["PATH"])
        ),
        "KUBECONFIG": str(plane.kubeconfig),
        "IMAGE": "registry.example/ostiary",
        "VOLUME_COPY": str(volume),
    }

    def shell(commands):
        script = ["bash", "-euo", "pipefail", "-c", WITHOUT_A_KUBELET + commands]
        done = subprocess.run(
            script, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    teamless = pod("teamless", "default") | CONTAINERS
    shell(CHECK)
    installation = Guided(plane, namespace="ostiary", flags=[f"--record={volume}"])
    installation.shell = shell
    with installation:
        wait_for(
            lambda: admits(plane, teamless) and recorded(volume, "/validate", "/mutate"), "shadowing to begin"
        )
        apply(
            plane,
            teamless,
            pod("tiered", "default", team="a", tier="web") | CONTAINERS,
            pod("untiered", "default", team="a") | CONTAINERS,
            thing("v1", "Secret", "last", "default", stringData={"key": PLANTED}),
        )
        assert "stamped" not in plane.api.get("v1", "Pod", "tiered", "default")["metadata"]["labels"]
        assert not plane.api.get("kyverno.io/v1", "ClusterPolicy", "team").get("status")
        wait_for(lambda: recorded(volume, '"name":"last"'), "the last review")
        wait_for(lambda: plane.api.list("v1", "Pod", "ostiary"), "the chart's Pods")
        assert not any(
            PLANTED in file.read_text() for file in (*volume.iterdir(), installation.gateway.log_file)
        )

        replayed = shell(REPLAY)
        assert (
            "Newly denied: 0, Newly allowed: 0, Patched differently: 0, unsure: 0".lower() in replayed.lower()
        )
        assert "ValidatingPolicy named: safe to enforce" in replayed
        assert "Pod\tdefault\tteamless" in replayed
        stricter = write(
            tmp_path / "tier.yaml", validating("tier", "'tier' in object.metadata.?labels.orValue({})")
        )
        done = ostiary(
            "replay", tmp_path / "recording", "-p", tmp_path / "policies.yaml", "-p", stricter, "-o", "json"
        )
        denied = json.loads(done.out)["changes"]["denied"]["policies"]
        assert (done.code, list(denied)) == (1, ["ValidatingPolicy tier"])
        assert [each["request"].split()[2] for each in denied["ValidatingPolicy tier"]["examples"]] == [
            "default/untiered"
        ]

        shell(SWITCH)
        installation.retire(installation.gateway)
        installation.start_gateway()
        wait_for(lambda: not admits(plane, pod("another", "default") | CONTAINERS), "Ostiary to enforce")
        wait_for(
            lambda: admits(plane, pod("another", "default", team="a") | CONTAINERS),
            "a good Pod to be admitted",
        )
        assert "kyverno" not in plane.kubectl("get", "validatingwebhookconfigurations").stdout

        shell(BACK)
    wait_for(lambda: admits(plane, pod("another", "default") | CONTAINERS), "Ostiary's webhooks to go")
    assert (
        plane.api.get("apps/v1", "Deployment", "kyverno-admission-controller", "kyverno")["spec"]["replicas"]
        == 2
    )
    assert plane.api.get("kyverno.io/v1", "ClusterPolicy", "team")


def recorded(folder, *texts):
    whole = "".join(file.read_text() for file in folder.iterdir())
    return all(text in whole for text in texts)
