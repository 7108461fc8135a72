"""Each cloud as its SDK sees it: moto for AWS, a real Vault, and scripted Google and Azure."""

import os
import socket
import subprocess
import sys

import pytest

from tests.support.clouds import PROXY_VARIABLES, MockInternet
from tests.support.control_plane import free_ports
from tests.support.gateway import wait_for
from tests.support.needs import program

GOOGLE_TOKEN = "ya29.of-the-workload"
ENTRA = "login.microsoftonline.com"
AZURE_TENANT = "11111111-2222-3333-4444-555555555555"
SERVICE_ACCOUNT_TOKEN = "projected.service-account.token"


@pytest.fixture(scope="package", autouse=True)
def internet(no_real_cloud, tmp_path_factory):
    """Every host but loopback is reached through this proxy, which dials nothing."""
    with MockInternet(tmp_path_factory.mktemp("internet")) as mock, pytest.MonkeyPatch.context() as patch:
        for name in PROXY_VARIABLES:
            patch.delenv(name, raising=False)
            patch.delenv(name.lower(), raising=False)
        for name, value in mock.environment.items():
            patch.setenv(name, value)
        yield mock


@pytest.fixture(scope="package")
def token_file(tmp_path_factory):
    file = tmp_path_factory.mktemp("pod") / "token"
    file.write_text(SERVICE_ACCOUNT_TOKEN)
    return str(file)


def running(command, port, environment):
    """For a fixture: a server that is stopped afterwards."""

    def listens():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=environment, **quiet) as process:
        try:
            wait_for(listens, command[0])
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


@pytest.fixture(scope="package")
def moto(internet):
    (port,) = free_ports(1)
    yield from running(
        [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)], port, os.environ
    )


@pytest.fixture(scope="package")
def vault(internet, tmp_path_factory):
    (port,) = free_ports(1)
    flags = (
        "-dev",
        "-dev-root-token-id=root",
        "-dev-no-store-token",
        f"-dev-listen-address=127.0.0.1:{port}",
    )
    environment = os.environ | {"HOME": str(tmp_path_factory.mktemp("vault"))}
    yield from running([program("vault"), "server", *flags], port, environment)


@pytest.fixture(scope="package")
def aws_identity(moto, token_file):
    """What EKS gives a Pod whose service account has a role."""
    return {
        "AWS_ENDPOINT_URL": moto,
        "AWS_REGION": "eu-west-1",
        "AWS_ROLE_ARN": "arn:aws:iam::123456789012:role/ostiary",
        "AWS_WEB_IDENTITY_TOKEN_FILE": token_file,
    }


@pytest.fixture(scope="package")
def google_identity(internet):
    """GKE's metadata server."""

    def metadata(call):
        assert call.headers["Metadata-Flavor"] == "Google"
        body = {
            "token": {"access_token": GOOGLE_TOKEN, "expires_in": 3600},
            "": {"email": "ostiary@shop.iam.gserviceaccount.com", "scopes": []},
            "universe-domain": b"googleapis.com",
        }.get(call.path.rpartition("/")[2], b"shop")
        return (
            200,
            body,
            {"Metadata-Flavor": "Google"}
            | ({"Content-Type": "text/plain"} if isinstance(body, bytes) else {}),
        )

    internet.sites["127.0.0.1"] = metadata
    return {"GCE_METADATA_HOST": internet.host, "GCE_METADATA_IP": internet.host}


@pytest.fixture(scope="package")
def azure_identity(internet, token_file):
    """What AKS gives a Pod, and Entra ID, whose tokens here are the names of their scopes."""

    def entra(call):
        base = f"https://{ENTRA}/{AZURE_TENANT}"
        if call.method == "GET":
            return 200, {
                "issuer": f"{base}/v2.0",
                "authorization_endpoint": f"{base}/oauth2/v2.0/authorize",
                "token_endpoint": f"{base}/oauth2/v2.0/token",
            }
        if call.fields["client_assertion"] != SERVICE_ACCOUNT_TOKEN:
            return 401, {"error": "invalid_client"}
        return 200, {"access_token": call.fields["scope"], "expires_in": 3600, "token_type": "Bearer"}

    internet.sites[ENTRA] = entra
    return {
        "AZURE_CLIENT_ID": "ostiary",
        "AZURE_TENANT_ID": AZURE_TENANT,
        "AZURE_FEDERATED_TOKEN_FILE": token_file,
        "AZURE_AUTHORITY_HOST": f"https://{ENTRA}/",
    }
