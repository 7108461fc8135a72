import asyncio
import contextlib
import json

import pytest

from ostiary.cluster.policy_watch import PolicyWatch
from ostiary.facts.http_calls import HttpCalls
from ostiary.facts.limits import Limits
from ostiary.facts.live import LiveFacts
from ostiary.kube.client import Client
from ostiary.model.lookups import (
    AccessReview,
    ApiCall,
    GetObject,
    GlobalEntry,
    ImageData,
    ListObjects,
    LookupFailed,
    Question,
    UserRoles,
)
from ostiary.model.selectors import Requirement, Selector
from tests.support.api_client import wait_for
from tests.support.async_waits import running, until
from tests.support.control_plane import ControlPlane

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(controllers=False) as plane:
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        spec = {
            "group": "kyverno.io",
            "scope": "Cluster",
            "names": {"kind": "GlobalContextEntry", "plural": "globalcontextentries"},
            "versions": [{"name": "v2", "served": True, "storage": True, "schema": schema}],
        }
        put(
            plane,
            "apiextensions.k8s.io/v1",
            "CustomResourceDefinition",
            "globalcontextentries.kyverno.io",
            spec=spec,
        )
        wait_for(lambda: plane.api.resource("kyverno.io/v2", "GlobalContextEntry"))
        yield plane


def put(plane, api_version, kind, name, labels=None, **fields):
    metadata = {"name": name, "labels": labels or {}}
    return plane.api.apply({"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields})


class Source:
    """The live facts, with a record of the plain requests that they make and the changes that they announce."""

    def __init__(self, client):
        self.requests, self.changes, self.facts = [], 0, None
        request = client.request

        async def recorded(method, path, *arguments, **options):
            self.requests.append(path)
            return await request(method, path, *arguments, **options)

        client.request = recorded

    def changed(self):
        self.changes += 1

    async def ask(self, query, tenant=""):
        return await self.facts.fetch(Question(query, tenant))

    async def until(self, query, test):
        async def holds():
            return test(await self.ask(query))

        await until(holds)


@contextlib.asynccontextmanager
async def live(plane, user="", **limits):
    async with Client(str(plane.kubeconfig), impersonate=user) as client, HttpCalls([]) as http:
        source = Source(client)
        async with LiveFacts(client, http, limits=Limits(**limits), on_change=source.changed) as source.facts:
            yield source


def watched(name):
    return GetObject("v1", "ConfigMap", "default", name, watched=True)


async def test_a_watched_object_is_followed_with_no_further_requests(plane):
    put(plane, "v1", "ConfigMap", "followed", data={"a": "1"})
    async with live(plane) as source:
        await source.until(watched("followed"), lambda _: source.changes)
        requests, changes = len(source.requests), source.changes
        put(plane, "v1", "ConfigMap", "followed", data={"a": "2"})
        await source.until(watched("followed"), lambda found: found["data"] == {"a": "2"})
        assert (len(source.requests), len(source.facts.watches)) == (requests, 1)
        assert source.changes > changes


def nested(depth):
    return json.loads('{"a":' * depth + "1" + "}" * depth)


async def test_a_watch_that_ends_gives_no_old_answer(plane):
    kind = "kyverno.io/v2", "GlobalContextEntry"
    query = GetObject(*kind, "", "deep", watched=True)
    put(plane, *kind, "deep", revision=1)
    async with live(plane) as source:
        await source.until(query, lambda _: source.changes)
        changes = source.changes
        try:
            put(plane, *kind, "deep", revision=2, spec=nested(300))
            await until(lambda: source.changes > changes)
            assert (await source.ask(query))["revision"] == 2
        finally:
            plane.api.request("DELETE", "/apis/kyverno.io/v2/globalcontextentries/deep")


@pytest.mark.parametrize(("field", "depth"), [("spec", 300), ("status", 2000)])
async def test_a_deeply_nested_object_stops_neither_the_list_nor_the_watch_of_policies(plane, field, depth):
    path = "/apis/kyverno.io/v2/globalcontextentries"

    def create(name):
        body = {
            "apiVersion": "kyverno.io/v2",
            "kind": "GlobalContextEntry",
            "metadata": {"name": name},
            field: 0,
        }
        file = plane.directory / "deep.json"
        file.write_text(json.dumps(body)[:-2] + '{"a":' * depth + "1" + "}" * (depth + 1))
        plane.kubectl("create", f"--raw={path}", f"--filename={file}")

    def names():
        return {each.name for each in policies.documents()}

    create("listed")
    async with Client(str(plane.kubeconfig)) as client:
        policies = PolicyWatch(client, ())
        try:
            async with running(policies.run()):
                await until(lambda: "listed" in names())
                create("watched")
                await until(lambda: "watched" in names())
        finally:
            await client.request("DELETE", path)


async def test_an_object_created_a_moment_ago_is_found(plane):
    async with live(plane) as source:
        query = GetObject("v1", "Namespace", "", "new", watched=True)
        assert await source.ask(query) is None
        put(plane, "v1", "Namespace", "new")  # Blocks the loop, so the watch cannot have seen it.
        assert (await source.ask(query))["metadata"]["name"] == "new"


async def test_watches_are_bounded_and_end_when_idle(plane):
    for name in "abc":
        put(plane, "v1", "ConfigMap", name, data={"name": name})
    async with live(plane, watches=2) as source:
        assert [(await source.ask(watched(name)))["data"]["name"] for name in "abc"] == list("abc")
        assert len(source.facts.watches) == 2
    async with live(plane, idle_seconds=0.2) as source:
        await source.ask(watched("a"))
        await until(lambda: not len(source.facts.watches))


async def test_lists_are_selected_alike_whether_watched_or_not(plane):
    put(plane, "v1", "ConfigMap", "red", {"colour": "red"})
    put(plane, "v1", "ConfigMap", "blue", {"colour": "blue"})
    async with live(plane) as source:
        for requirement in (Requirement("colour", "In", ("red",)), Requirement("col*", "Like", ("r*",))):
            for is_watched in (False, True):
                found = await source.ask(
                    ListObjects("v1", "configmaps", "", Selector((requirement,)), is_watched)
                )
                assert [(item["kind"], item["metadata"]["name"]) for item in found] == [("ConfigMap", "red")]


async def test_concurrent_gets_share_one_request(plane):
    async with live(plane) as source:
        answers = await asyncio.gather(
            *(source.ask(ApiCall("/api/v1/namespaces/default")) for _ in range(20))
        )
        assert {answer["metadata"]["name"] for answer in answers} == {"default"}
        assert source.requests == ["/api/v1/namespaces/default"]


@pytest.mark.parametrize(
    ("query", "options", "complaint"),
    [
        pytest.param(ApiCall("/api/v1/namespaces"), {"max_bytes": 100}, "larger than 100 bytes", id="size"),
        pytest.param(ApiCall("/api/v1/pods?watch=1"), {"seconds": 0.1}, "did not answer", id="time"),
        pytest.param(ApiCall("/api/v1/namespaces/absent"), {}, '"absent" not found', id="not found"),
        pytest.param(watched("a"), {"user": "nobody"}, "forbidden", id="no rights"),
        pytest.param(GetObject("v1", "geese", "", "a"), {}, 'no resource "geese"', id="unknown resource"),
    ],
)
async def test_a_failed_lookup_says_why(plane, query, options, complaint):
    async with live(plane, **options) as source:
        with pytest.raises(LookupFailed, match=complaint):
            await source.ask(query)


@pytest.mark.parametrize(
    "query",
    [
        pytest.param(watched("a"), id="another namespace"),
        pytest.param(ListObjects("v1", "secrets"), id="all namespaces"),
        pytest.param(GetObject("v1", "nodes", "shop", "a"), id="cluster-scoped"),
        pytest.param(ApiCall("/api/v1/namespaces/shop/../default/secrets"), id="relative path"),
    ],
)
async def test_a_tenant_is_refused_before_any_request(plane, query):
    async with live(plane) as source:
        with pytest.raises(LookupFailed):
            await source.ask(query, "shop")
        assert (source.requests, len(source.facts.watches)) == ([], 0)


async def test_roles_and_access_follow_bindings(plane):
    user = UserRoles("erin")
    review = AccessReview(
        json.dumps({"user": "erin", "resourceAttributes": {"verb": "get", "resource": "pods"}})
    )
    async with live(plane) as source:
        assert await source.ask(user) == {"roles": [], "clusterRoles": [], "clusterRolesByNamespace": {}}
        assert not (await source.ask(review))["allowed"]
        role, subjects = {"kind": "ClusterRole", "name": "cluster-admin"}, [{"kind": "User", "name": "erin"}]
        put(
            plane,
            "rbac.authorization.k8s.io/v1",
            "ClusterRoleBinding",
            "erin",
            roleRef=role,
            subjects=subjects,
        )
        await source.until(user, lambda found: found["clusterRoles"] == ["cluster-admin"])
        await source.until(review, lambda status: status["allowed"])


@pytest.mark.parametrize(
    ("name", "source_spec", "items"),
    [
        ("listed", {"kubernetesResource": {"version": "v1", "resource": "secrets"}}, "@"),
        ("called", {"apiCall": {"urlPath": "/api/v1/secrets", "refreshInterval": "100ms"}}, "items"),
    ],
)
async def test_a_global_entry_stays_fresh(plane, name, source_spec, items):
    projections = [{"name": "names", "jmesPath": f"{items}[].metadata.name"}]
    put(plane, "kyverno.io/v2", "GlobalContextEntry", name, spec=source_spec | {"projections": projections})
    async with live(plane) as source:
        assert name not in await source.ask(GlobalEntry(name, "names"))
        put(plane, "v1", "Secret", name)
        await source.until(GlobalEntry(name, "names"), lambda names: name in names)


async def test_a_global_entry_whose_source_fails_gives_no_old_data(plane):
    put(plane, "v1", "ConfigMap", "source")
    call = {"urlPath": "/api/v1/namespaces/default/configmaps/source", "refreshInterval": "100ms"}
    put(plane, "kyverno.io/v2", "GlobalContextEntry", "failing", spec={"apiCall": call})
    async with live(plane) as source:
        assert (await source.ask(GlobalEntry("failing")))["kind"] == "ConfigMap"
        plane.api.delete("v1", "ConfigMap", "source", "default")
        with pytest.raises(LookupFailed, match='"source" not found'):
            await source.until(GlobalEntry("failing"), lambda _: False)


async def test_a_tenant_cannot_take_the_lookup_slots_of_others(plane):
    """Each of these calls holds its slot until it is given up."""
    put(plane, "v1", "ConfigMap", "wanted")
    path = "/api/v1/namespaces/default/configmaps"
    async with live(plane) as source:
        await source.ask(ApiCall(path))
        hogs = [
            asyncio.create_task(source.ask(ApiCall(f"{path}?watch=1&timeoutSeconds={30 + n}"), "default"))
            for n in range(Limits().concurrency)
        ]
        await until(lambda: any("watch" in each for each in source.requests))
        await source.ask(ApiCall(path))
        await source.ask(ApiCall("/api/v1/namespaces/kube-public/configmaps"), "kube-public")
        waiting = [not hog.done() for hog in hogs]
        for hog in hogs:
            hog.cancel()
    assert all(waiting)


async def test_a_tenant_cannot_take_the_watches_of_others(plane):
    async with live(plane, watches=4, tenant_watches=2) as source:
        for number in range(4):
            await source.ask(watched(f"theirs-{number}"), "default")
        assert len(source.facts.watches) == 2


async def test_a_tenant_cannot_take_every_connection_to_registries(plane):
    asked = []

    class Stalled:
        async def fetch(self, question):
            asked.append(question.tenant)
            await asyncio.Event().wait()

    tenants = ["shop"] * 20 + ["bank", ""]
    async with Client(str(plane.kubeconfig)) as client, LiveFacts(client, None, images=Stalled()) as facts:
        calls = [asyncio.create_task(facts.fetch(Question(ImageData("a"), each))) for each in tenants]
        await until(lambda: "" in asked)
        for call in calls:
            call.cancel()
    assert asked == ["shop"] * 8 + ["bank", ""]
