import asyncio
import json

import pytest

from ostiary.backends.python import rules
from ostiary.model.image_reference import default_registry, shown_registry
from tests.support.gateway_cases import forbid, pod
from tests.support.workers import Worker, change, shard


def forbidding(number, *labels):
    return shard(number, map(forbid, labels))


@pytest.fixture
def compiled_checks(monkeypatch):
    seen, compile_check = [], rules.compile_check
    monkeypatch.setattr(rules, "compile_check", lambda check: seen.append(check) or compile_check(check))
    return seen


async def test_a_first_set_is_fused_before_it_serves_and_a_changed_one_afterwards(tmp_path):
    store = Worker(tmp_path).store

    def groups(number):
        return store.generations[number].view("/validate").snapshot.groups

    await store.load(forbidding(1, "a", "b"))
    assert groups(1)
    await store.load(forbidding(2, "a", "b"))
    assert groups(2) == groups(1)
    await store.load(forbidding(3, "a", "c", "d"))
    assert not groups(3)
    async with asyncio.timeout(30):
        while len(groups(3)) < len(groups(2)):
            await asyncio.sleep(0.01)
    assert {len(group.rules) for group in groups(3)} == {3}


async def test_a_policy_is_compiled_once_and_before_it_serves(tmp_path, compiled_checks):
    worker = Worker(tmp_path)
    await worker.store.load(forbidding(1, "a"))
    assert len(compiled_checks) == 1
    await worker.store.load(shard(2, [forbid("a"), forbid("b", resources=["secrets"])]))
    assert len(compiled_checks) == 2
    assert worker.run([pod("a")]).outcomes[0].denied
    assert len(compiled_checks) == 2


async def test_a_fault_in_the_backend_is_a_load_error_and_denies(tmp_path, monkeypatch):
    monkeypatch.setattr(rules, "compile_check", lambda _: 1 / 0)
    worker, loaded = Worker(tmp_path), forbidding(1, "a")
    assert "a fault in Ostiary: ZeroDivisionError" in (await worker.store.compile(loaded.sources[0])).error
    await worker.store.load(loaded)
    response = json.loads(b"{" + worker.run([pod()]).outcomes[0].response)
    assert "a fault in Ostiary" in response["status"]["message"]


async def test_a_change_brings_only_what_is_new_and_leaves_the_serving_generation_whole(tmp_path):
    worker = Worker(tmp_path)
    await worker.store.load(forbidding(1, "a", "b"))
    await worker.store.load(change(2, [forbid("c")], dropped=[forbid("a")]))
    assert [each.id for each in worker.run([pod("a"), pod("b"), pod("c")]).outcomes if each.denied] == [2, 3]
    assert [len(each.units) for each in worker.store.generations.values()] == [2, 2]


async def test_a_change_is_ready_for_the_routes_in_use(tmp_path):
    worker = Worker(tmp_path)
    await worker.store.load(forbidding(1, "a"))
    worker.run([pod("a")])
    await worker.store.load(change(2, [forbid("b")], dropped=[forbid("a")]))
    ((_, route),) = worker.store.generations[2].view("/validate").snapshot.routes_asked()
    assert route.kind == "Pod"
    assert [each.id for each in worker.run([pod("a"), pod("b")]).outcomes if each.denied] == [2]


async def test_fusing_that_a_later_change_cuts_short_is_made_up_for(tmp_path):
    def in_namespace(name):
        return [forbid(label, namespace=name) for label in "ab"]

    store = Worker(tmp_path).store
    await store.load(shard(1, in_namespace("steady")))
    await store.load(change(2, in_namespace("early"), dropped=[]))
    await store.load(change(3, in_namespace("late"), dropped=[]))
    async with asyncio.timeout(30):
        while store.generations[3].unfused:
            await asyncio.sleep(0.01)
    assert [len(group.rules) for group in store.generations[3].groups] == [2, 2, 2]


async def test_a_shard_says_how_short_image_names_are_read(tmp_path):
    store = Worker(tmp_path).store
    await store.load(shard(1, [], default_registry="corp.test", hides_default_registry=True))
    hidden = default_registry(), shown_registry()
    await store.load(shard(2, []))
    assert (hidden, shown_registry()) == (("corp.test", ""), "docker.io")
