"""These end the package's installation, so the file's name must sort last."""

import base64

import pytest

from tests.support.api_client import wait_for
from tests.support.certificates import Authority
from tests.support.cluster_cases import forbid_labels, pod, refusal, stored, wait_until_ready
from tests.support.control_plane import free_ports
from tests.support.gateway import serving

pytestmark = pytest.mark.cluster


def test_uninstalling_leaves_no_webhook_and_keeps_policies_but_not_as_ready(ostiary, api):
    policy = forbid_labels("bad")
    api.apply(policy)
    wait_until_ready(api, policy)
    ostiary.uninstall()
    for replica in list(ostiary.pods):
        ostiary.retire(replica)
    configurations = (("Validating", "resources"), ("Mutating", "resources"), ("Validating", "policies"))
    wait_for(
        lambda: all(ostiary.webhooks(*each) is None for each in configurations), "the webhooks to go", 120
    )
    wait_for(lambda: not refusal(api, pod(bad="1")))
    status = stored(api, policy)["status"]["conditionStatus"]
    assert (status["ready"], status["message"]) == (False, "Ostiary was uninstalled")


def test_a_mounted_certificate_and_a_url_serve_kept_policies(plane, api, tmp_path):
    mounted, (port,) = Authority().write(tmp_path), free_ports(1)
    flags = [f"--tls-cert={mounted}/tls.crt", f"--tls-key={mounted}/tls.key", f"--port={port}", "--workers=1"]
    cluster = [f"--kubeconfig={plane.kubeconfig}", "--namespace=mounted", "--name=mounted"]
    with serving(*flags, *cluster, f"--webhook-url=https://127.0.0.1:{port}"):
        api.apply(forbid_labels("bad"))
        wait_for(lambda: "a forbidden label" in refusal(api, pod(bad="1")))
        renewed = Authority("renewed").write(tmp_path) / "ca.crt"
        address = ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "mounted-resources")
        bundle = base64.b64encode(renewed.read_bytes()).decode()
        wait_for(lambda: api.get(*address)["webhooks"][0]["clientConfig"]["caBundle"] == bundle)
        wait_for(lambda: "a forbidden label" in refusal(api, pod(bad="1")))
    assert api.get("v1", "Secret", "mounted-tls", "mounted") is None
