import json
import os

import pytest

from ostiary.kube import config
from ostiary.kube.client import path_of
from ostiary.kube.config import load_config
from ostiary.kube.resources import CONFIG_MAPS
from ostiary.kube.transport import ApiError
from ostiary.model.errors import OstiaryError

CLUSTERS = {"clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:1/prefix/"}}]}
CONTEXTS = {
    "current-context": "x",
    "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u", "namespace": "shop"}}],
}


def write(path, *parts, user=None):
    body = {key: value for part in parts for key, value in part.items()}
    path.write_text(json.dumps(body | ({"users": [{"name": "u", "user": user}]} if user else {})))
    return str(path)


def test_files_in_the_environment_are_merged_and_the_first_wins(tmp_path, monkeypatch):
    first = write(tmp_path / "a", CONTEXTS, user={"token": "first"})
    second = write(tmp_path / "b", CLUSTERS, user={"token": "second"})
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join([first, str(tmp_path / "absent"), second]))
    found = load_config()
    assert (found.server, found.namespace, found.token) == ("https://127.0.0.1:1/prefix", "shop", "first")


def test_a_relative_file_is_beside_the_kubeconfig(tmp_path):
    (tmp_path / "token").write_text("secret\n")
    assert (
        load_config(write(tmp_path / "a", CONTEXTS, CLUSTERS, user={"tokenFile": "token"})).token == "secret"
    )


def test_every_part_of_an_impersonation_is_sent(tmp_path):
    user = {"as": "a", "as-uid": "1", "as-groups": ["g"], "as-user-extra": {"a.io/b": ["x", "y"]}}
    found = load_config(write(tmp_path / "a", CONTEXTS, CLUSTERS, user=user))
    assert [f"{name}: {text}".removeprefix("Impersonate-") for name, text in found.impersonate] == [
        "User: a",
        "Uid: 1",
        "Group: g",
        "Extra-a.io%2Fb: x",
        "Extra-a.io%2Fb: y",
    ]


def test_a_plugin_that_asks_is_told_of_its_cluster(tmp_path):
    told = {"server": "https://127.0.0.1:1", "tls-server-name": "api", "certificate-authority-data": "cGVt"}
    extensions = [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}]
    clusters = {"clusters": [{"name": "c", "cluster": told | {"extensions": extensions}}]}
    user = {"exec": {"apiVersion": "v1", "command": "login", "provideClusterInfo": True}}
    found = load_config(write(tmp_path / "a", CONTEXTS, clusters, user=user))
    assert found.plugin.cluster == told | {"config": {"audience": "a"}}


def test_a_pod_uses_its_service_account(tmp_path, monkeypatch):
    for name, text in (("token", "t"), ("ca.crt", "pem"), ("namespace", "ostiary")):
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(config, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "::1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "6443")
    assert load_config() == config.Config("https://[::1]:6443", "ostiary", ca=b"pem", token="t")


@pytest.mark.parametrize(
    ("parts", "user", "complaint"),
    [
        pytest.param([CLUSTERS], {"token": "t"}, "current-context:\n  is not set", id="no context"),
        pytest.param([CONTEXTS], {"token": "t"}, 'has no cluster "c"', id="no cluster"),
        pytest.param([CONTEXTS, CLUSTERS], {"auth-provider": {}}, "is not supported", id="auth provider"),
        pytest.param([CONTEXTS, CLUSTERS], {"tokenFile": "absent"}, "cannot read", id="missing file"),
        pytest.param([CONTEXTS, CLUSTERS], {"client-key-data": "a"}, "is not base64", id="bad data"),
    ],
)
def test_a_faulty_kubeconfig_is_explained(tmp_path, parts, user, complaint):
    with pytest.raises(OstiaryError, match=complaint):
        load_config(write(tmp_path / "a", *parts, user=user))


def test_a_socks_proxy_is_refused(tmp_path):
    cluster = {"server": "https://127.0.0.1:1", "proxy-url": "socks5://127.0.0.1:1"}
    path = write(
        tmp_path / "a", CONTEXTS, {"clusters": [{"name": "c", "cluster": cluster}]}, user={"token": "t"}
    )
    with pytest.raises(OstiaryError, match=r"proxy-url:\s+is a SOCKS proxy"):
        load_config(path)


@pytest.mark.parametrize("name", ["..", ".", "a/b", "%2e%2e"])
def test_a_name_cannot_add_segments_to_a_path(name):
    with pytest.raises(ApiError, match="not a valid name"):
        path_of(CONFIG_MAPS, "shop", name)


def test_a_name_cannot_add_a_query():
    assert path_of(CONFIG_MAPS, "shop", "a?watch=1") == "/api/v1/namespaces/shop/configmaps/a%3Fwatch%3D1"
