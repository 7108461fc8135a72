import json

import pytest

from tests.support.certificates import Authority
from tests.support.control_plane import ControlPlane
from tests.support.gatekeeper import ProviderServer
from tests.support.installation import Installation


@pytest.fixture(scope="package")
def client_ca(tmp_path_factory):
    """A folder with a CA, and a client certificate from it for the API server."""
    return Authority().write(tmp_path_factory.mktemp("client"), "kube-apiserver")


@pytest.fixture(scope="package")
def plane(client_ca):
    user = {"client-certificate": f"{client_ca}/tls.crt", "client-key": f"{client_ca}/tls.key"}
    kubeconfig = {"apiVersion": "v1", "kind": "Config", "users": [{"name": "*", "user": user}]}
    (client_ca / "kubeconfig").write_text(json.dumps(kubeconfig))
    version = {"apiVersion": "apiserver.config.k8s.io/v1"}
    webhooks = version | {
        "kind": "WebhookAdmissionConfiguration",
        "kubeConfigFile": f"{client_ca}/kubeconfig",
    }
    plugins = [
        {"name": f"{kind}AdmissionWebhook", "configuration": webhooks} for kind in ("Validating", "Mutating")
    ]
    (client_ca / "admission.json").write_text(
        json.dumps(version | {"kind": "AdmissionConfiguration", "plugins": plugins})
    )
    with ControlPlane(
        api_server_flags=[f"--admission-control-config-file={client_ca}/admission.json"]
    ) as plane:
        yield plane


@pytest.fixture(scope="package")
def provider_server(tmp_path_factory):
    with ProviderServer(tmp_path_factory.mktemp("provider")) as server:
        yield server


@pytest.fixture(scope="package")
def ostiary(plane, client_ca, provider_server):
    """Two replicas that demand the API server's client certificate."""
    flags = [
        f"--client-ca={client_ca}/ca.crt",
        "--certificate-lifetime=10m",
        f"--allow-http={provider_server.url}",
    ]
    values = {"gateway.workers": 1, "gateway.screen.settlingTime": "50ms"}  # There is one API server.
    with Installation(plane, namespace="ostiary", values=values, flags=flags, balanced=True) as ostiary:
        ostiary.start_gateway()
        yield ostiary


@pytest.fixture
def api(plane):
    return plane.api
