import base64
import json

import pytest

from ostiary.tools.schemas.for_crds import chart_file
from tests.support.api_client import wait_for
from tests.support.chart import CHART, helm, of_kind
from tests.support.control_plane import ControlPlane
from tests.support.samples import classic, rule, thing

SECRET_BYTES = 1024 * 1024
ANNOTATION_BYTES = 256 * 1024
CONDITION = {"key": "a", "operator": "Equals", "value": None, "valeu": {"deep": [None]}}
ODD = classic("odd", rule("a", preconditions=[CONDITION], validate={"message": None, "patern": {"a": None}}))
MISTYPED = classic("mistyped", rule("a", exclude=[{"a": 1}], validate={"message": {"a": {"b": 1}}}))


def test_the_charts_schemas_are_those_of_the_descriptions():
    assert (CHART / "files/specs.yaml").read_text() == chart_file(), "run `make crd-schemas`"


def test_each_crd_fits_the_annotation_that_kubectl_apply_keeps():
    sizes = [len(json.dumps(crd, separators=",:")) for crd in of_kind("CustomResourceDefinition").values()]
    assert max(sizes) < ANNOTATION_BYTES - 4096


def holds(stored, written):
    """The API server may add defaults, and nothing else."""
    if isinstance(written, dict):
        return all(key in stored and holds(stored[key], value) for key, value in written.items())
    if isinstance(written, list):
        return len(stored) == len(written) and all(map(holds, stored, written))
    return stored == written


@pytest.mark.cluster
def test_an_api_server_explains_the_fields_and_drops_none():
    crd = json.loads(json.dumps(of_kind("CustomResourceDefinition")["clusterpolicies.kyverno.io"]))
    for version in crd["spec"]["versions"]:
        version["schema"]["openAPIV3Schema"] = {
            "type": "object",
            "x-kubernetes-preserve-unknown-fields": True,
        }
    with ControlPlane(controllers=False) as plane:

        def create(document):
            plane.kubectl("create", "--filename=-", stdin=json.dumps(document))

        def explained(path):
            return " ".join(plane.kubectl("explain", path, check=False).stdout.split())

        create(crd)
        plane.wait_for_crds()
        create(MISTYPED)
        create(thing("v1", "Namespace", "door"))
        owned = {"meta.helm.sh/release-name": "gate", "meta.helm.sh/release-namespace": "door"}
        adopted = {"metadata": {"annotations": owned, "labels": {"app.kubernetes.io/managed-by": "Helm"}}}
        plane.api.patch(crd["apiVersion"], crd["kind"], crd["metadata"]["name"], "", adopted)
        done = helm(
            "install", "gate", CHART, "-n=door", "--force-conflicts", f"--kubeconfig={plane.kubeconfig}"
        )
        assert done.returncode == 0, done.stderr

        wait_for(lambda: "Enforce denies" in explained("cpol.spec.rules.validate"), "the new schema")
        assert "One of: Equals" in explained("cpol.spec.rules.preconditions.all.operator")
        wait_for(
            lambda: "expression <string> CEL that is true" in explained("vpol.spec.validations"), "CEL's"
        )

        create(ODD)
        for written in (ODD, MISTYPED):
            stored = plane.api.get("kyverno.io/v1", "ClusterPolicy", written["metadata"]["name"])
            assert stored["spec"]["background"] is True
            assert holds(stored["spec"], written["spec"]), stored["spec"]
        release = plane.api.get("v1", "Secret", "sh.helm.release.v1.gate.v1", "door")["data"]["release"]
        assert len(base64.b64decode(release)) < SECRET_BYTES / 2
