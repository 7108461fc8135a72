"""Authentication against the real registry, and faults that only a scripted one can show."""

import asyncio
import base64
import contextlib
import json
import ssl
import time

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from ostiary.facts.files import FileFacts
from ostiary.facts.images import ImageFacts
from ostiary.facts.tenancy import OutOfBounds
from ostiary.images.logins import Login, logins_in
from ostiary.images.settings import ImageSettings
from ostiary.model.lookups import ImageData, LookupFailed, Question
from tests.support.cel_policies import resource
from tests.support.certificates import Authority
from tests.support.private_sigstore import b64, sign
from tests.support.registry import INDEX, PASSWORD, USER, Registry, docker_config
from tests.support.signed_images import pod_of

BASIC = Login(USER, PASSWORD).basic


def pull_secret(host, namespace="ostiary", name="pull", password=PASSWORD):
    return resource(
        "Secret", name, namespace, data={".dockerconfigjson": b64(docker_config(host, password).encode())}
    )


async def describe(reference, *objects, secrets=(), tenant="", insecure=False, **settings):
    async with ImageFacts(ImageSettings(**settings), "ostiary") as images:
        images.read_secrets_from(FileFacts(objects, complete=True))
        return await images.fetch(Question(ImageData(reference, secrets, insecure), tenant))


@pytest.fixture(scope="module")
def authority():
    return Authority()


@pytest.fixture(scope="module")
def tls(authority, tmp_path_factory):
    return authority.write(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module")
def private(signed, tls):
    """The same images, behind a private CA and a password."""
    with Registry(signed.folder, tls) as registry:
        yield registry.host


@contextlib.asynccontextmanager
async def scripted(handler):
    async with RawTestServer(handler, host="127.0.0.1") as server:
        yield f"127.0.0.1:{server.port}"


def relayed(signed, request):
    reply, content = signed.registry.request("GET", request.path)
    named = {name: reply.headers[name] for name in ("Docker-Content-Digest",) if name in reply.headers}
    return web.Response(status=reply.status, body=content, headers=named)


async def test_image_data_picks_a_platform_from_an_index(signed):
    registry = signed.registry
    children = [registry.push("multi", each, each) for each in ("arm64", "amd64")]
    index = registry.put_manifest(
        "multi", {"schemaVersion": 2, "mediaType": INDEX, "manifests": children}, "v1"
    )
    data = await describe(f"{signed.host}/multi:v1", insecure=True)
    assert data["resolvedImage"] == f"{signed.host}/multi@{index['digest']}"
    assert (data["registry"], data["repository"], data["identifier"]) == (signed.host, "multi", "v1")
    assert data["imageIndex"]["manifests"] == children
    assert data["configData"]["architecture"] == "amd64"
    assert data["manifest"] == registry.manifest("multi", "amd64")


async def test_plain_http_and_unknown_authorities_must_be_allowed(signed, private):
    for host in (signed.host, private):
        with pytest.raises(LookupFailed, match="--insecure-registry"):
            await describe(f"{host}/tags:signed")
        assert await describe(
            f"{host}/tags:signed", insecure_registries=("127.0.0.1:*",), docker_config=docker_config(host)
        )


async def test_basic_authentication_tries_each_pull_secret(private, authority):
    image, trusting = f"{private}/tags:signed", {"authorities": authority.pem}
    objects = pull_secret(private), pull_secret(private, name="stale", password="old")
    assert await describe(image, *objects, secrets=("gone", "stale", "pull"), **trusting)
    assert await describe(image, *objects, pull_secrets=("pull",), **trusting)
    with pytest.raises(LookupFailed, match="refused the credentials"):
        await describe(image, *objects, secrets=("stale",), **trusting)
    with pytest.raises(LookupFailed, match=r"needs credentials.*ostiary/gone: it does not exist"):
        await describe(image, *objects, secrets=("gone",), **trusting)


async def test_a_tenant_has_only_its_own_credentials(private, authority):
    image = f"{private}/tags:signed"
    settings = {
        "authorities": authority.pem,
        "pull_secrets": ("pull",),
        "docker_config": docker_config(private),
    }
    async with ImageFacts(ImageSettings(**settings), "ostiary") as images:
        images.read_secrets_from(
            FileFacts([pull_secret(private), pull_secret(private, "shop")], complete=True)
        )
        assert await images.fetch(Question(ImageData(image)))
        assert await images.fetch(Question(ImageData(image, ("pull",)), "shop"))
        with pytest.raises(LookupFailed, match="needs credentials"):
            await images.fetch(Question(ImageData(image, ("pull",)), "billing"))
        with pytest.raises(OutOfBounds):
            await images.fetch(Question(ImageData(image, ("shop/pull",)), "billing"))


def test_a_pods_own_pull_secrets_are_used(signed, admit, private, authority):
    subject = pod_of(f"{private}/tags:signed")
    with_secret = pod_of(f"{private}/tags:signed", imagePullSecrets=[{"name": "pull"}])
    for policy in (signed.classic(), signed.cel()):
        bodies = [policy, pull_secret(private, "shop")]
        assert admit(bodies, with_secret, authorities=authority.pem).status == "pass"
        assert admit(bodies, subject, authorities=authority.pem).status == "error"


async def test_bearer_authentication(signed, authority, tls):
    def encoded(content):
        return base64.urlsafe_b64encode(content).decode().rstrip("=")

    async def grant(request):
        if request.headers.get("Authorization") != BASIC:
            return web.Response(status=401)
        kind, name, action = request.query["scope"].split(":")
        now, certificate = int(time.time()), ssl.PEM_cert_to_DER_cert((tls / "tls.crt").read_text())
        claims = {"iss": "tests", "aud": request.query["service"], "nbf": now - 60, "exp": now + 600}
        claims["access"] = [{"type": kind, "name": name, "actions": [action]}]
        text = ".".join(
            encoded(json.dumps(each).encode())
            for each in ({"alg": "ES256", "x5c": [b64(certificate)]}, claims)
        )
        numbers = decode_dss_signature(
            sign(load_pem_private_key((tls / "tls.key").read_bytes(), None), text.encode())
        )
        granted.append(name)
        return web.json_response(
            {"token": f"{text}.{encoded(b''.join(each.to_bytes(32) for each in numbers))}"}
        )

    granted = []
    async with scripted(grant) as realm:
        token = {
            "realm": f"http://{realm}/token",
            "service": "images",
            "issuer": "tests",
            "rootcertbundle": f"{tls}/tls.crt",
        }
        with Registry(signed.folder, tls, {"token": token}) as registry:
            image = f"{registry.host}/tags:signed"
            settings = {"authorities": authority.pem, "docker_config": docker_config(registry.host)}
            with pytest.raises(LookupFailed, match="which is not HTTPS"):
                await describe(image, **settings)
            assert not granted
            assert await describe(image, insecure_registries=(realm,), **settings)
            assert granted == ["tags"]


async def test_a_token_is_asked_for_what_the_challenge_names_but_only_to_pull(signed):
    asked = []

    async def mirror(request):
        if request.path == "/token":
            asked.append(request.query.getall("scope"))
            return web.json_response({"access_token": "t"})
        if request.headers.get("Authorization") == "Bearer t":
            return relayed(signed, request)
        scopes = "repository:cache/tags:pull repository:other:push"
        challenge = f'Bearer realm="http://{request.host}/token",scope="{scopes}"'
        return web.Response(status=401, headers={"WWW-Authenticate": challenge})

    async with scripted(mirror) as host:
        assert await describe(f"{host}/tags:signed", insecure_registries=("127.0.0.1:*",))
    assert asked == [["repository:cache/tags:pull", "repository:tags:pull"]]


async def test_credentials_do_not_follow_a_redirect(signed):
    async def storage(request):
        seen.append(request.headers.get("Authorization"))
        return relayed(signed, request)

    async def front(request):
        if request.headers.get("Authorization") != BASIC:
            return web.Response(status=401, headers={"WWW-Authenticate": 'Basic realm="x"'})
        return web.Response(status=307, headers={"Location": f"http://{elsewhere}{request.path}"})

    seen = []
    async with scripted(storage) as elsewhere, scripted(front) as host:
        assert await describe(f"{host}/tags:signed", insecure=True, docker_config=docker_config(host))
    assert set(seen) == {None}


@pytest.mark.parametrize(
    ("part", "reply", "problem"),
    [
        pytest.param("manifests/sha256", {"body": b"{}"}, "does not match the digest", id="another manifest"),
        pytest.param("blobs", {"body": b"{}"}, "does not match the digest", id="another blob"),
        pytest.param("manifests/sha256", {"body": b" " * (5 << 20)}, "sent more than", id="a huge manifest"),
        pytest.param("blobs", {"body": b" " * (1 << 20)}, "sent more than", id="a blob beyond its size"),
        pytest.param("manifests", {"status": 429}, "status 429", id="rate limited"),
        pytest.param(
            "blobs", {"status": 302, "headers": {"Location": "?again"}}, "redirected more", id="a loop"
        ),
    ],
)
async def test_a_faulty_reply_is_an_error(signed, part, reply, problem):
    async def handle(request):
        return web.Response(**reply) if part in request.path else relayed(signed, request)

    async with scripted(handle) as host:
        with pytest.raises(LookupFailed, match=problem):
            await describe(f"{host}/tags:signed", insecure=True)


async def test_a_silent_registry_times_out():
    over = asyncio.Event()

    async def handle(_):
        await over.wait()
        return web.Response()

    async with scripted(handle) as host:
        with pytest.raises(LookupFailed, match=r"did not answer in 0\.1 s"):
            await describe(f"{host}/tags:signed", insecure=True, seconds=0.1)
        over.set()


@pytest.mark.parametrize(("status", "verdict"), [(200, "pass"), (500, "error")])
async def test_the_referrers_api_is_read_to_its_last_page(signed, admit, status, verdict):
    async def handle(request):
        if "/referrers/" not in request.path:
            return web.Response(status=404) if "sha256-" in request.path else relayed(signed, request)
        if not request.query:
            return web.json_response(
                {"manifests": []}, headers={"Link": f'<{request.path}?last=a>; rel="next"'}
            )
        index = signed.registry.manifest("bundles", request.path.rpartition("/")[2].replace(":", "-"))
        return web.json_response(index, status=status)

    async with scripted(handle) as host:
        subject = pod_of(f"{host}/bundles:signed")
        assert (
            await asyncio.to_thread(admit, signed.classic(), subject, insecure_registries=(host,))
        ).status == verdict


@pytest.mark.parametrize(
    ("place", "host", "applies"),
    [
        ("https://index.docker.io/v1/", "index.docker.io", True),
        ("docker.io", "index.docker.io", True),
        ("*.example.com", "eu.example.com", True),
        ("*.example.com", "a.b.example.com", False),
        ("example.*", "example.com:5000", False),
        ("example.com", "example.com.other.org", False),
        ("example.com/shop", "example.com", True),
        ("https://example.com/v2/shop", "example.com", True),
        ("example.com/sho", "example.com", False),
    ],
)
def test_a_login_is_only_for_its_registry(place, host, applies):
    assert list(logins_in(docker_config(place), host, "shop/app")) == [Login(USER, PASSWORD)] * applies


def test_the_most_specific_login_comes_first_however_long_its_spelling():
    places = ["a.example/shop", "https://a.example/v1/", "https://*.example/v1/"]
    config = json.dumps({"auths": {place: {"password": place} for place in reversed(places)}})
    assert [login.password for login in logins_in(config, "a.example", "shop/app")] == places
