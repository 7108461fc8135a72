"""The controller's /metrics, /healthz and /readyz."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import generate_latest

from ostiary.controllers.manager.metrics import ControllerMetrics
from ostiary.model.errors import OstiaryError


@asynccontextmanager
async def monitoring(
    host: str, port: int, metrics: ControllerMetrics, is_ready: Callable[[], bool]
) -> AsyncIterator[None]:
    """A standby is ready too, or a rolling update would wait for it to lead."""

    async def scrape(_: web.Request) -> web.Response:
        text_format = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        return web.Response(body=generate_latest(metrics.registry), headers=text_format)

    async def alive(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(_: web.Request) -> web.Response:
        return (
            web.Response(text="ok\n") if is_ready() else web.Response(status=503, text="reading policies\n")
        )

    application = web.Application()
    application.add_routes(
        [web.get("/metrics", scrape), web.get("/healthz", alive), web.get("/readyz", ready)]
    )
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise OstiaryError(
                f"cannot listen on {host}:{port}: {error.strerror}; choose another --metrics-port"
            ) from None
        yield
    finally:
        await runner.cleanup()
