import aiohttp

from ostiary.controllers.manager.metrics import ControllerMetrics
from ostiary.controllers.manager.monitor import monitoring
from tests.support.control_plane import free_ports


async def test_metrics_declare_the_format_that_they_are_in():
    (port,) = free_ports(1)
    async with (
        monitoring("127.0.0.1", port, ControllerMetrics(), lambda: True),
        aiohttp.request("GET", f"http://127.0.0.1:{port}/metrics") as reply,
    ):
        assert reply.headers["Content-Type"] == "text/plain; version=0.0.4; charset=utf-8"
        assert "\nostiary_controller_leading 0.0\n" in await reply.text()
