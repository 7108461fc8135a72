import json
import subprocess
import sys

import pytest

from tests.support.cluster_cases import enforced, forbid_labels

pytestmark = pytest.mark.cluster


def doctor(plane, *flags):
    command = [sys.executable, "-m", "ostiary", "doctor", f"--kubeconfig={plane.kubeconfig}", *flags]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_a_sound_installation_passes_and_shows_what_an_outage_blocks(ostiary, plane):
    selective = forbid_labels("bad", name="selective")
    constraints = selective["spec"]["matchConstraints"]
    constraints["resourceRules"][0]["resources"] = ["services"]
    constraints["namespaceSelector"] = {"matchLabels": {"env": "prod"}}
    with enforced(ostiary, forbid_labels("bad"), selective):
        done = doctor(plane)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "the API server reaches the gateway" in done.stdout
    assert "would refuse: pods (CREATE); some services (CREATE); changes to policies" in done.stdout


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
