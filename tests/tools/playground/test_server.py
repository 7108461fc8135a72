import json
import subprocess
import sys
import urllib.request

import aiohttp
import pytest

from ostiary.documents.yaml_writer import dump_yaml
from ostiary.tools.playground.messages import Experiment
from ostiary.tools.playground.sandbox import Sandbox
from ostiary.tools.playground.server import Playground
from tests.support.samples import NEEDS_TEAM, pod, validating

ORDINARY = Experiment(dump_yaml(NEEDS_TEAM), dump_yaml(pod("web")))


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        pytest.param({}, 200, id="its own page"),
        pytest.param({"Authorization": ""}, 401, id="no token"),
        pytest.param({"Authorization": "Bearer é"}, 401, id="another token"),
        pytest.param({"Host": "elsewhere.example"}, 403, id="a name that leads to loopback"),
        pytest.param({"Origin": "http://127.0.0.1:1"}, 403, id="another port"),
        pytest.param({"Origin": "null"}, 403, id="a sandboxed frame"),
    ],
)
async def test_only_the_playgrounds_own_page_is_answered(headers, status):
    async with Playground([]).serving(0) as url:
        root, token = url.split("/#")
        own = {"Authorization": f"Bearer {token}", "Origin": root}
        async with aiohttp.request("GET", f"{root}/api/examples", headers=own | headers) as reply:
            assert reply.status == status
            assert "frame-ancestors 'none'" in reply.headers["Content-Security-Policy"]
            assert "Access-Control-Allow-Origin" not in reply.headers


@pytest.mark.parametrize(
    ("body", "status"),
    [
        pytest.param("[", 400, id="no JSON"),
        pytest.param('{"policy": "", "object": "", "operation": "PATCH"}', 400, id="no operation"),
        pytest.param(json.dumps({"policy": "a" * 250_001, "object": ""}), 413, id="a long pane"),
    ],
)
async def test_a_bad_request_is_told_why(body, status):
    async with Playground([]).serving(0) as url:
        root, token = url.split("/#")
        headers = {"Authorization": f"Bearer {token}"}
        async with aiohttp.request("POST", f"{root}/api/observe", headers=headers, data=body) as reply:
            assert (reply.status, bool((await reply.json())["obstacle"])) == (status, True)


async def test_an_evaluation_is_stopped_at_its_time_limit():
    loops = "lists.range(900).all(a, lists.range(900).all(b, a + b >= 0))"
    endless = Experiment(dump_yaml(validating("a", loops)), "---\n".join([ORDINARY.object] * 1000))
    sandbox = Sandbox(cpu_seconds=0.5)
    assert "more than 0.5 s of CPU" in json.loads(await sandbox.observe(endless))["obstacle"]
    await sandbox.close()


async def test_an_evaluation_is_stopped_at_its_memory_limit_and_the_next_one_runs(monkeypatch):
    monkeypatch.setattr("ostiary.tools.playground.sandbox.MEMORY_BYTES", 96 * 1024 * 1024)
    escaped = r"\x01" * 20_000  # As JSON, the aliases of this take 95 MB.
    huge = ORDINARY.policy.replace("spec:\n", f'spec:\n  a: &a "{escaped}"\n  b: [{"*a," * 790}]\n', 1)
    sandbox = Sandbox(cpu_seconds=60)
    try:
        stopped = await sandbox.observe(Experiment(huge, ORDINARY.object))
        assert "more than 96 MiB" in json.loads(stopped)["obstacle"]
        assert json.loads(await sandbox.observe(ORDINARY))["rulings"][0]["verdict"] == "failed"
    finally:
        await sandbox.close()


def test_the_command_prints_its_address_and_stops_on_a_signal():
    with subprocess.Popen(
        [sys.executable, "-m", "ostiary", "play"], stdout=subprocess.PIPE, text=True
    ) as play:
        try:
            url = play.stdout.readline().split()[-1]
            assert url.startswith("http://127.0.0.1:")
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as page:
                assert b"<textarea" in page.read()
        finally:
            play.terminate()
    assert play.returncode == 0
