import json
import subprocess
import sys

import pytest

from tests.support.cluster_cases import enforced, forbid_labels, in_namespace

pytestmark = pytest.mark.cluster


def doctor(plane, *flags):
    command = [sys.executable, "-m", "ostiary", "doctor", f"--kubeconfig={plane.kubeconfig}", *flags]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_a_sound_installation_passes_and_shows_what_an_outage_blocks(ostiary, plane):
    selective = forbid_labels("bad", name="selective")
    constraints = selective["spec"]["matchConstraints"]
    constraints["resourceRules"][0]["resources"] = ["services"]
    constraints["namespaceSelector"] = {"matchLabels": {"env": "prod"}}
    timed = forbid_labels(name="timed", validations=[{"expression": "time.now().getFullYear() > 2000"}])
    timed["spec"]["matchConstraints"]["resourceRules"][0]["resources"] = ["limitranges"]
    audit = forbid_labels("bad", name="audit", validationActions=["Audit"])
    with enforced(ostiary, forbid_labels("bad"), selective, in_namespace("default", timed), audit):
        done = doctor(plane)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "the API server reaches the gateway" in done.stdout
    lines = [line.partition("outage")[2].strip() for line in done.stdout.splitlines() if " outage " in line]
    assert lines[0].endswith(
        "would refuse: some limitranges (CREATE); some pods (CREATE); some services (CREATE); changes to policies"
    )
    assert lines[1].startswith(
        "limitranges (CREATE) in default: every write that NamespacedValidatingPolicy default/timed"
    )
    assert "time.now" in lines[1]
    assert lines[2:] == [
        "pods (CREATE) in all namespaces: writes that violate ValidatingPolicy forbid",
        "services (CREATE) in namespaces with env in (prod): writes that violate ValidatingPolicy selective",
    ]


def test_missing_rights_and_a_missing_service_are_named(ostiary, plane, api):
    service = api.get("v1", "Service", "ostiary", "ostiary")
    api.delete("v1", "Service", "ostiary", "ostiary")
    try:
        done = doctor(plane, "--user=nobody", "--output-format=json")
    finally:
        api.create(service | {"metadata": service["metadata"] | {"resourceVersion": "", "uid": ""}})
    failures = [row for row in json.loads(done.stdout) if row["level"] == "fail"]
    assert done.returncode == 1
    assert all(row["remedy"] for row in failures)
    texts = [row["text"] for row in failures]
    assert "nobody may not get, list, watch namespaces" in texts
    assert "the Service ostiary/ostiary does not exist" in texts


def test_a_wrong_namespace_is_explained(ostiary, plane):
    done = doctor(plane, "--namespace=elsewhere")
    assert done.returncode == 1
    assert "check --namespace and --name" in done.stdout
