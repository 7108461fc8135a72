import asyncio

import aiohttp
import pytest

from ostiary.controllers.manager.metrics import ControllerMetrics
from ostiary.process.probes import serve_probes
from ostiary.process.sockets import bind


@pytest.mark.parametrize(
    ("path", "unready", "status", "text"),
    [
        ("/metrics", "", 200, "\nostiary_controller_leading 0.0\n"),
        ("/healthz", "reading policies", 200, "ok"),
        ("/readyz", "reading policies", 503, "reading policies"),
        ("/readyz", "", 200, "ok"),
        ("/slo", "", 404, "try /healthz, /readyz, /metrics"),
    ],
)
async def test_each_path_answers(path, unready, status, text):
    listening = bind("127.0.0.1", 0, "--metrics-port")
    url = f"http://127.0.0.1:{listening.getsockname()[1]}{path}"
    serving = asyncio.create_task(
        serve_probes(listening, lambda: unready, {"/metrics": ControllerMetrics().page})
    )
    try:
        async with aiohttp.request("GET", url) as reply:
            assert reply.status == status
            assert text in await reply.text()
            declares_format = reply.headers["Content-Type"] == "text/plain; version=0.0.4; charset=utf-8"
            assert declares_format == (path == "/metrics")
    finally:
        serving.cancel()
        await asyncio.wait([serving])
