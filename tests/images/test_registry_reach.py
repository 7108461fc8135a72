"""Where the registry client goes, and what it tries again. Every server here is a mock on loopback."""

import asyncio
import contextlib
import ssl

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from ostiary.facts.images import ImageFacts
from ostiary.images.settings import ImageSettings
from ostiary.model.lookups import ImageData, LookupFailed, Question
from ostiary.model.result import Action
from tests.images.test_registry_client import describe, relayed, scripted
from tests.support.certificates import Authority
from tests.support.registry import MANIFEST
from tests.support.signed_images import pod_of

OTHER_LOOPBACK = "127.0.0.2"


@pytest.fixture(scope="module")
def authority():
    return Authority()


@pytest.fixture(scope="module")
def secure(authority, tmp_path_factory):
    """Starts a scripted registry that default settings can reach, given its CA."""
    folder = authority.write(tmp_path_factory.mktemp("tls"))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "tls.crt", folder / "tls.key")

    @contextlib.asynccontextmanager
    async def start(handler):
        server = RawTestServer(handler, host="127.0.0.1")
        await server.start_server(ssl=context)
        async with server:
            yield f"127.0.0.1:{server.port}"

    return start


@contextlib.asynccontextmanager
async def bystander(address):
    """A port that counts who connects, and hangs up."""
    visits = []

    def visited(_, writer):
        visits.append(True)
        writer.close()

    async with await asyncio.start_server(visited, address, 0) as server:
        yield server.sockets[0].getsockname()[1], visits


def pointing(how, url):
    async def handle(request):
        if how == "redirect" or request.path == "/token":
            return web.Response(status=307, headers={"Location": f"{url}{request.path}"})
        realm = url if how == "realm" else f"{request.scheme}://{request.host}"
        return web.Response(status=401, headers={"WWW-Authenticate": f'Bearer realm="{realm}/token"'})

    return handle


@pytest.mark.parametrize("how", ["redirect", "realm", "the realm's redirect"])
@pytest.mark.parametrize("spelling", [OTHER_LOOPBACK, f"[::ffff:{OTHER_LOOPBACK}]"])
async def test_another_private_address_is_never_dialled(secure, authority, how, spelling):
    async with bystander(OTHER_LOOPBACK) as (port, visits):
        async with secure(pointing(how, f"https://{spelling}:{port}")) as host:
            with pytest.raises(LookupFailed) as refusal:
                await describe(f"{host}/tags:signed", authorities=authority.pem)
        assert not visits
        assert "--registry-helper-host" in str(refusal.value)


@pytest.mark.parametrize("how", ["redirect", "realm"])
@pytest.mark.parametrize("pattern", ["*", "{}"], ids=["every host", "that host"])
async def test_allowing_plain_http_does_not_make_a_host_a_helper(how, pattern):
    async with bystander(OTHER_LOOPBACK) as (port, visits):
        other = f"{OTHER_LOOPBACK}:{port}"
        async with scripted(pointing(how, f"http://{other}")) as host:
            with pytest.raises(LookupFailed) as refusal:
                await describe(f"{host}/tags:signed", insecure_registries=(host, pattern.format(other)))
        assert not visits
        assert "--registry-helper-host" in str(refusal.value)


async def test_a_name_is_judged_by_its_address_even_when_a_connection_to_it_is_open(
    signed, secure, authority
):
    async def storage(request):
        asked.append(request.path)
        return relayed(signed, request)

    asked = []
    async with secure(storage) as inner, ImageFacts(ImageSettings(authorities=authority.pem)) as images:
        named = inner.replace("127.0.0.1", "localhost")
        assert await images.fetch(Question(ImageData(f"{named}/tags:signed")))
        asked.clear()
        async with RawTestServer(pointing("redirect", f"https://{named}"), host=OTHER_LOOPBACK) as outer:
            image = f"{OTHER_LOOPBACK}:{outer.port}/tags:signed"
            with pytest.raises(LookupFailed, match="private address"):
                await images.fetch(Question(ImageData(image, insecure=True)))
    assert not asked


@pytest.mark.parametrize("address", ["127.0.0.1", OTHER_LOOPBACK])
async def test_a_redirect_may_go_to_the_registrys_own_address_or_a_listed_host(
    signed, secure, authority, address
):
    async def storage(request):
        return relayed(signed, request)

    async with secure(storage) as inner:
        listed = {} if address == "127.0.0.1" else {"helper_hosts": (inner,)}
        async with RawTestServer(pointing("redirect", f"https://{inner}"), host=address) as outer:
            image = f"{address}:{outer.port}/tags:signed"
            assert await describe(image, insecure=True, authorities=authority.pem, **listed)


async def test_a_tenant_cannot_allow_an_insecure_registry(signed):
    image = f"{signed.host}/tags:signed"
    with pytest.raises(LookupFailed, match="allowInsecureRegistry"):
        await describe(image, tenant="shop", insecure=True)
    assert await describe(image, tenant="shop", insecure=True, insecure_registries=(signed.host,))


@pytest.mark.parametrize("fault", [408, 429, 500, 502, 503, 504, 499, 522, "hang up", "half a body"])
async def test_a_passing_fault_is_tried_again(signed, secure, authority, fault):
    async def handle(request):
        if "/blobs/" not in request.path or not faults:
            return relayed(signed, request)
        faults.pop()
        if isinstance(fault, int):
            return web.Response(status=fault)
        if fault == "half a body":
            request.transport.write(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n{")
        request.transport.close()
        return web.Response()

    faults = [fault] * (2 if fault == "hang up" else 1)  # aiohttp itself dials again once
    async with secure(handle) as host:
        assert await describe(f"{host}/tags:signed", authorities=authority.pem)
    assert not faults


@pytest.mark.parametrize(("status", "tries"), [(503, 3), (501, 1), (400, 1)])
async def test_a_token_service_is_asked_at_most_three_times(secure, authority, status, tries):
    async def handle(request):
        if request.path == "/token":
            asked.append(True)
            return web.Response(status=status)
        return await pointing("realm", f"https://{request.host}")(request)

    asked = []
    async with secure(handle) as host:
        with pytest.raises(LookupFailed):
            await describe(f"{host}/tags:signed", authorities=authority.pem)
    assert len(asked) == tries


def layers(count=1, **fields):
    layer = {"digest": "sha256:" + "0" * 64, "size": 2} | fields
    return {"schemaVersion": 2, "mediaType": MANIFEST, "layers": [layer] * count}


@pytest.mark.parametrize(
    "pushed",
    [
        pytest.param(layers(501), id="too many signatures"),
        pytest.param(layers(size=40 << 20), id="too large a signature"),
        pytest.param(layers(), id="a blob that is not there"),
        pytest.param(layers(digest="md5:0"), id="another kind of digest"),
        pytest.param(layers(size="2"), id="a malformed manifest"),
        pytest.param(layers(annotations={"a": " " * (5 << 20)}), id="too large a manifest"),
    ],
)
async def test_what_is_pushed_cannot_turn_a_failure_into_an_ignored_error(signed, admit, pushed):
    async def handle(request):
        return web.json_response(pushed) if request.path.endswith(".sig") else relayed(signed, request)

    policy = signed.classic()
    policy["spec"]["failurePolicy"] = "Ignore"
    async with scripted(handle) as host:
        subject = pod_of(f"{host}/tags:unsigned")
        (result,) = (await asyncio.to_thread(admit, policy, subject, insecure_registries=(host,))).results
    assert (result.status, result.actions) == ("fail", Action.DENY)
