"""HTTPS_PROXY and NO_PROXY, against a proxy on loopback that dials nothing."""

import os

import pytest
from yarl import URL

from ostiary.facts.allow_list import parse_allowed
from ostiary.facts.http_calls import HttpCalls
from ostiary.images import transport
from ostiary.kube.client import Client
from ostiary.kube.resources import NAMESPACES
from ostiary.model.lookups import HttpCall, LookupFailed, Question
from ostiary.process.proxies import proxy_for
from tests.images.clouds.conftest import running
from tests.images.test_registry_client import describe
from tests.support.clouds import registry_site
from tests.support.command import write
from tests.support.control_plane import free_ports
from tests.support.gateway import review_of, serving
from tests.support.needs import program
from tests.support.signed_images import pod_of
from tests.support.sinks import Sending, violation


@pytest.mark.parametrize(
    ("listing", "direct", "proxied"),
    [
        (
            "",
            "localhost 127.0.0.2 [::1] a.b.svc a.b.svc.cluster.local 10.96.0.1",
            "a.test 10.96.0.2 svc.test",
        ),
        ("*", "a.test 10.0.0.1", ""),
        ("a.test, B.test", "a.test x.a.test b.test. a.test:8443", "xa.test a.test.x"),
        (".a.test,*.b.test", "x.a.test x.b.test", "a.test b.test"),
        ("a.test:8443,b.test:443", "a.test:8443 b.test", "a.test b.test:8443"),
        ("10.1.0.0/16,fd00::/8,[fe80::1]:443,0.1", "10.1.2.3 [fd00::2] [fe80::1]", "10.2.0.1 [fc00::1]"),
    ],
)
def test_no_proxy_is_read_as_go_reads_it(monkeypatch, listing, direct, proxied):
    for name, value in {
        "HTTPS_PROXY": "p:3128",
        "NO_PROXY": listing,
        "KUBERNETES_SERVICE_HOST": "10.96.0.1",
    }.items():
        monkeypatch.setenv(name, value)
    expected = dict.fromkeys(direct.split()) | dict.fromkeys(proxied.split(), "http://p:3128")
    assert {host: proxy_for(URL(f"https://{host}/")) for host in expected} == expected


@pytest.fixture
def tinyproxy(internet, tmp_path):
    """A real proxy that wants a password, and passes everything on to the mock."""
    (port,) = free_ports(1)
    config = tmp_path / "tinyproxy.conf"
    config.write_text(
        f"Port {port}\nListen 127.0.0.1\nBasicAuth gateway hunter2\nUpstream http {internet.host}\n"
    )
    yield from running([program("tinyproxy"), "-d", "-c", config], port, os.environ)


def test_images_are_verified_through_a_real_proxy(internet, signed, tinyproxy, tmp_path):
    internet.sites["far.test"] = registry_site(signed.registry)
    policy = write(tmp_path / "policy.yaml", signed.classic(imageReferences=["*"]))
    environment = os.environ | {"HTTPS_PROXY": tinyproxy.replace("://", "://gateway:hunter2@")}
    with serving(policy, "--workers=1", f"--registry-ca={internet.ca_file}", env=environment) as gateway:
        for tag in ("signed", "unsigned"):
            response = gateway.validate(review_of(pod_of(f"far.test/tags@{signed.digests['tags', tag]}")))
            assert response["allowed"] == (tag == "signed"), response
    assert "no signatures found" in response["status"]["message"]
    assert not any("Proxy-Authorization" in call.headers for call in internet.calls_to("far.test"))


async def test_a_proxy_that_refuses_is_named_without_its_password(internet, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", f"http://gateway:hunter2@{internet.host}")
    with pytest.raises(LookupFailed, match=r"^the proxy answered with status 403 for unknown\.test$"):
        await describe("unknown.test/app:v1")
    async with HttpCalls([parse_allowed("*")]) as http:
        with pytest.raises(
            LookupFailed, match=r"^the proxy answered with status 403 for https://unknown\.test$"
        ):
            await http.fetch(Question(HttpCall("https://unknown.test")))


@pytest.mark.parametrize(
    ("is_public", "settings", "is_reached"),
    [
        pytest.param(True, {}, True, id="public"),
        pytest.param(False, {}, False, id="private"),
        pytest.param(False, {"helper_hosts": ("storage.test",)}, True, id="listed"),
        pytest.param(True, {"insecure_registries": ("storage.test",)}, False, id="with any certificate"),
    ],
)
async def test_a_proxy_does_not_take_a_registry_to_a_private_host(
    internet, signed, monkeypatch, is_public, settings, is_reached
):
    async def resolves_to_public(host):
        return is_public

    monkeypatch.setattr(transport, "resolves_to_public", resolves_to_public)  # No name server is asked.
    internet.sites["front.test"] = lambda call: (307, b"", {"Location": f"https://storage.test{call.path}"})
    internet.sites["storage.test"] = registry_site(signed.registry)
    before = len(internet.calls_to("storage.test"))
    reading = describe("front.test/tags:signed", authorities=internet.authority.pem, **settings)
    if is_reached:
        assert await reading
    else:
        with pytest.raises(LookupFailed, match="--registry-helper-host"):
            await reading
        assert len(internet.calls_to("storage.test")) == before


async def test_loopback_is_not_public():
    assert not await transport.resolves_to_public("127.0.0.1")
    assert not await transport.resolves_to_public("localhost")


async def test_the_proxys_own_address_is_not_the_registrys(internet):
    internet.sites["front.test"] = lambda _: (307, b"", {"Location": f"https://{internet.host}/"})
    with pytest.raises(LookupFailed, match="a private address that is not its own"):
        await describe("front.test/tags:signed", authorities=internet.authority.pem)


async def test_a_proxy_does_not_widen_the_allow_list(internet):
    internet.sites["api.test"] = lambda call: (
        (200, {"path": call.path}) if call.path == "/ok" else (302, b"", {"Location": "https://other.test/"})
    )
    async with HttpCalls([parse_allowed("api.test")]) as http:

        def get(url):
            return http.fetch(Question(HttpCall(url, ca_bundle=internet.authority.pem)))

        assert await get("https://api.test/ok") == {"status": 200, "body": {"path": "/ok"}}
        for url in ("https://other.test/", "https://api.test/away"):
            with pytest.raises(LookupFailed, match="is not allowed"):
                await get(url)
    assert "other.test:443" not in dict(internet.tunnels)


async def test_an_api_server_is_reached_through_the_proxy(internet, tmp_path):
    internet.sites["kube.test"] = lambda _: (200, {"metadata": {"name": "shop"}})
    cluster = {"server": "https://kube.test", "certificate-authority": str(internet.ca_file)}
    config = {
        "current-context": "it",
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [{"name": "it", "cluster": cluster}],
        "users": [{"name": "it", "user": {"token": "hunter2"}}],
    }
    async with Client(str(write(tmp_path / "config", config))) as client:
        assert (await client.get(NAMESPACES, "shop"))["metadata"] == {"name": "shop"}
    assert "hunter2" not in str(dict(internet.tunnels)["kube.test:443"])


async def test_a_sinks_headers_are_not_shown_to_the_proxy(internet):
    internet.sites["sink.test"] = lambda _: (200, b"")
    headers = {"Authorization": "Bearer hunter2", "X-Key": "hunter2"}
    sending = Sending(type="webhook", url="https://sink.test/", headers=headers, caFile=str(internet.ca_file))
    await sending.send([violation()])
    assert [call.headers["X-Key"] for call in internet.calls_to("sink.test")] == ["hunter2"]
    assert "hunter2" not in str(dict(internet.tunnels)["sink.test:443"])
