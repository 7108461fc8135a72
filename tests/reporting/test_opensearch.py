"""The Elasticsearch sink against a real OpenSearch, which has the same bulk API."""

import json
import os
import shutil
import subprocess
import tempfile
import urllib.request
from pathlib import Path

import pytest

from tests.support.api_client import wait_for
from tests.support.control_plane import free_ports
from tests.support.needs import TOOLS, missing
from tests.support.sinks import Sending, violation

# It will not run as root, and another user cannot read root's home.
AS_ROOT = os.geteuid() == 0
PREFIX = Path("/opt/ostiary-opensearch") if AS_ROOT else TOOLS.with_name("opensearch")
JAVA_OPTIONS = [
    "-Xms256m",
    "-Xmx256m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-Djava.security.manager=allow",
]


def call(url, method="GET", body=None):
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"}, method=method)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120) as reply:
        return json.load(reply)


def lay_out(home, ports):
    """A home of its own, with no module but the HTTP server."""
    installed = PREFIX / "libexec/opensearch"
    for part in ("bin", "lib", "config", "modules/transport-netty4"):
        shutil.copytree(installed / part, home / part)
    for part in ("plugins", "logs"):
        (home / part).mkdir()
    (home / "config/jvm.options").write_text("\n".join(JAVA_OPTIONS))
    settings = {
        "network.host": "127.0.0.1",
        "http.port": ports[0],
        "transport.port": ports[1],
        "discovery.type": "single-node",
        "cluster.routing.allocation.disk.threshold_enabled": False,
    }
    (home / "config/opensearch.yml").write_text(json.dumps(settings))
    for path in (home, *home.rglob("*")) if AS_ROOT else ():
        shutil.chown(path, "nobody")


@pytest.fixture(scope="module")
def server():
    if not (PREFIX / "bin/opensearch").exists():
        missing("needs OpenSearch; `make tools` installs it")
    with tempfile.TemporaryDirectory(prefix="opensearch-") as folder, open(f"{folder}/log", "w") as log:
        home, ports = Path(folder), free_ports(2)
        lay_out(home, ports)
        process = subprocess.Popen(
            [home / "bin/opensearch"],
            env={
                "PATH": os.defpath,
                "OPENSEARCH_JAVA_HOME": str(PREFIX / "lib/jvm"),
                "OPENSEARCH_TMPDIR": folder,
            },
            cwd=home,
            user="nobody" if AS_ROOT else None,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
        url = f"http://127.0.0.1:{ports[0]}"

        def ready():
            assert process.poll() is None, (home / "log").read_text()
            return call(f"{url}/_cluster/health")["status"] == "green"

        try:
            wait_for(ready, "OpenSearch to start", timeout=300, interval=0.3)
            yield url
        finally:
            process.kill()
            process.wait()


def stored(server, index):
    call(f"{server}/{index}/_refresh", "POST")
    return [hit["_source"] for hit in call(f"{server}/{index}/_search?size=500")["hits"]["hits"]]


async def test_violations_are_stored_once_however_often_they_are_sent(server):
    found = [
        violation(f"pod-{number}", properties=((f"key.{number}", "a"), ("key", "b"))) for number in range(120)
    ]
    for _ in range(2):
        sink = await Sending(type="elasticsearch", url=server).send(found)
        assert sink.count("sent") == 120
    assert {each["resource"]["name"] for each in stored(server, "ostiary-violations")} == {
        each.subject.name for each in found
    }
    assert len(stored(server, "ostiary-violations")) == 120
    fields = call(f"{server}/ostiary-violations/_mapping")["ostiary-violations"]["mappings"]["properties"]
    assert fields["@timestamp"] == {"type": "date"}


async def test_one_refused_document_does_not_hold_back_the_others(server):
    call(f"{server}/picky", "PUT", {"mappings": {"properties": {"message": {"type": "integer"}}}})
    found = [violation("a", message="1"), violation("b", message="words"), violation("c", message="3")]
    sink = await Sending(type="elasticsearch", url=server, index="picky").send(found)
    assert (sink.count("sent"), sink.count("rejected")) == (2, 1)
    assert {each["resource"]["name"] for each in stored(server, "picky")} == {"a", "c"}


async def test_a_data_stream_takes_them(server):
    call(f"{server}/_index_template/stream", "PUT", {"index_patterns": ["stream"], "data_stream": {}})
    await Sending(type="elasticsearch", url=server, index="stream").send([violation()])
    assert [each["message"] for each in stored(server, "stream")] == ["no team"]
