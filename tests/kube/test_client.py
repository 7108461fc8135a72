import asyncio
import json
import sys

import pytest

from ostiary.kube import credentials
from ostiary.kube.client import Client
from ostiary.kube.lease import Election
from ostiary.kube.mirror import Mirror
from ostiary.kube.resources import CONFIG_MAPS, CRDS, LEASES
from ostiary.kube.transport import ApiError
from ostiary.kube.watch import Happened, Selection, events
from ostiary.model.errors import OstiaryError
from ostiary.model.kinds import resource_of
from tests.support.async_waits import running, until
from tests.support.certificates import Authority
from tests.support.control_plane import ControlPlane

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def user_files(tmp_path_factory):
    return Authority().write(tmp_path_factory.mktemp("user"), "carol", "system:masters")


@pytest.fixture(scope="module")
def plane(user_files):
    flags = [f"--client-ca-file={user_files}/ca.crt", "--watch-cache-sizes=serviceaccounts#0"]
    with ControlPlane(controllers=False, api_server_flags=flags) as plane:
        yield plane


@pytest.fixture
async def client(plane):
    async with Client(str(plane.kubeconfig)) as client:
        yield client


def config_map(name, test, **data):
    metadata = {"name": name, "namespace": "default", "labels": {"test": test}}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


def kubeconfig_with(plane, folder, user):
    config = json.loads(plane.kubeconfig.read_text())
    config["users"][0]["user"] = user
    (folder / "kubeconfig").write_text(json.dumps(config))
    return str(folder / "kubeconfig")


async def who(client):
    review = await client.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
    return review["status"]["userInfo"]["username"]


async def test_a_client_certificate_authenticates(plane, user_files, tmp_path):
    user = {"client-certificate": f"{user_files}/tls.crt", "client-key": f"{user_files}/tls.key"}
    path = kubeconfig_with(plane, tmp_path, user)
    async with Client(path) as client, Client(path, impersonate="dave") as other:
        assert (await who(client), await who(other)) == ("carol", "dave")


async def test_a_plugin_gives_the_token_and_runs_once(plane, tmp_path):
    script = (
        "import json, os; open(os.environ['RUNS'], 'a').write('x');"
        "print(json.dumps(json.loads(os.environ['KUBERNETES_EXEC_INFO']) | {'status': {'token': os.environ['T']}}))"
    )
    environment = [{"name": "T", "value": plane.token}, {"name": "RUNS", "value": str(tmp_path / "runs")}]
    plugin = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": sys.executable,
        "args": ["-c", script],
    }
    async with Client(kubeconfig_with(plane, tmp_path, {"exec": plugin | {"env": environment}})) as client:
        assert await asyncio.gather(who(client), who(client)) == ["kubernetes-admin"] * 2
    assert (tmp_path / "runs").read_text() == "x"


async def test_a_missing_plugin_shows_its_hint(plane, tmp_path):
    plugin = {"apiVersion": "v1", "command": "./absent", "installHint": "install it"}
    async with Client(kubeconfig_with(plane, tmp_path, {"exec": plugin})) as client:
        with pytest.raises(OstiaryError, match="install it"):
            await who(client)


async def test_a_refused_token_is_read_again(plane, tmp_path):
    (tmp_path / "token").write_text("expired")
    async with Client(kubeconfig_with(plane, tmp_path, {"tokenFile": "token"})) as client:
        with pytest.raises(ApiError, match="Unauthorized"):
            await who(client)
        (tmp_path / "token").write_text(plane.token)
        assert await who(client) == "kubernetes-admin"


async def test_a_rewritten_kubeconfig_neither_moves_a_client_nor_stops_it(
    plane, user_files, tmp_path, monkeypatch
):
    monkeypatch.setattr(credentials, "_REREAD_SECONDS", 0)
    config, file = json.loads(plane.kubeconfig.read_text()), tmp_path / "kubeconfig"
    carol = {"client-certificate": f"{user_files}/tls.crt", "client-key": f"{user_files}/tls.key"}
    config["users"].append({"name": "carol", "user": carol})
    config["contexts"].append(
        {"name": "other", "context": config["contexts"][0]["context"] | {"user": "carol"}}
    )
    file.write_text(json.dumps(config))
    async with Client(str(file)) as client:
        for text in (json.dumps(config | {"current-context": "other"}), ""):
            file.write_text(text)
            assert await who(client) == "kubernetes-admin"


async def test_a_list_that_expires_goes_on_unless_it_must_be_consistent(plane, client):
    accounts = resource_of("v1", "ServiceAccount")

    def create(name):
        return client.create(accounts, {"metadata": {"name": name, "namespace": "default"}})

    await create("a"), await create("b")
    plain, consistent = (client.pages(accounts, size=1, consistent=each) for each in (False, True))
    await anext(plain), await anext(consistent)
    plane.compact((await create("c"))["metadata"]["resourceVersion"])
    assert [item["metadata"]["name"] async for items, _ in plain for item in items] == ["b", "c"]
    with pytest.raises(ApiError, match="too old"):
        await anext(consistent)


async def test_lists_come_in_pages_with_their_kind(client):
    for number in range(5):
        await client.apply(CONFIG_MAPS, config_map(f"paged-{number}", "paged"))
    pages = [items async for items, _ in client.pages(CONFIG_MAPS, labels="test=paged", size=2)]
    assert [len(items) for items in pages] == [2, 2, 1]
    assert {item["kind"] for items in pages for item in items} == {"ConfigMap"}


async def test_delete_spares_another_object_of_the_same_name(client):
    stored = await client.create(CONFIG_MAPS, config_map("kept", "uid"))
    assert not await client.delete(CONFIG_MAPS, "kept", "default", uid="another")
    assert await client.delete(CONFIG_MAPS, "kept", "default", uid=stored["metadata"]["uid"])
    assert await client.get(CONFIG_MAPS, "kept", "default") is None


async def test_discovery_follows_a_new_crd(client):
    assert await client.discovery.find("example.com/v1", "Goose") is None
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object"}},
    }
    names = {"kind": "Goose", "plural": "geese"}
    spec = {"group": "example.com", "scope": "Cluster", "names": names, "versions": [version]}
    await client.create(CRDS, {"metadata": {"name": "geese.example.com"}, "spec": spec})
    found = await until(lambda: client.discovery.find("example.com/*", "Goose"))
    assert (found.plural, found.version, found.namespaced) == ("geese", "v1", False)


async def test_a_mirror_follows_large_objects(client):
    mirror = Mirror(client, Selection(CONFIG_MAPS, labels="test=large"))
    async with running(mirror.run()):
        await mirror.settled()
        await client.create(CONFIG_MAPS, config_map("large", "large", text="x" * 900_000))
        assert len((await until(lambda: mirror.get("large", "default")))["data"]["text"]) == 900_000
        await client.delete(CONFIG_MAPS, "large", "default")
        await until(lambda: not len(mirror))


async def test_a_watch_lists_again_when_a_restart_has_lost_its_place(plane, client):
    await client.create(CONFIG_MAPS, config_map("before", "restart"))
    stream = events(client, Selection(CONFIG_MAPS, labels="test=restart"))
    assert [(await anext(stream))[0] for _ in range(3)] == [
        Happened.LISTING,
        Happened.LISTED,
        Happened.SYNCED,
    ]
    plane.api.delete("v1", "ConfigMap", "before", "default")
    plane.api.create(config_map("after", "restart"))
    await asyncio.to_thread(plane.restart_api_server)
    async with asyncio.timeout(60):
        seen = [await anext(stream) for _ in range(3)]
    await stream.aclose()
    assert [happened for happened, _ in seen] == [Happened.LISTING, Happened.LISTED, Happened.SYNCED]
    assert seen[1][1]["metadata"]["name"] == "after"


async def test_one_candidate_leads_and_hands_over_when_it_stops(client):
    leaders = []

    def candidate(name):
        async def lead():
            leaders.append(name)
            await asyncio.Event().wait()

        return Election(client, "default", "handed-over", name, seconds=600).run(lead)

    async with running(candidate("first")) as first:
        await until(lambda: leaders)
        async with running(candidate("second")):
            await client.get(LEASES, "handed-over", "default")
            assert leaders == ["first"]
            first.cancel()
            await until(lambda: leaders == ["first", "second"])


async def test_a_dead_leaders_lease_is_taken_when_it_expires(client):
    spec = {"holderIdentity": "dead", "leaseDurationSeconds": 1}
    await client.create(LEASES, {"metadata": {"name": "abandoned", "namespace": "default"}, "spec": spec})
    election = Election(client, "default", "abandoned", "heir")
    async with running(election.run(asyncio.Event().wait)):
        await until(lambda: election.leading)
        assert (await client.get(LEASES, "abandoned", "default"))["spec"]["holderIdentity"] == "heir"


async def test_a_leader_stops_when_its_lease_is_taken(client):
    election = Election(client, "default", "taken", "ousted", seconds=6)
    async with running(election.run(asyncio.Event().wait)):
        await until(lambda: election.leading)
        spec = {"holderIdentity": "usurper", "leaseDurationSeconds": 600}
        await client.patch(LEASES, "taken", "default", {"spec": spec})
        await until(lambda: not election.leading)
