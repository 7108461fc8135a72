"""The plain HTTP port: probes, metrics and the SLO."""

import asyncio
import socket
from collections.abc import Awaitable, Callable

import msgspec
from aiohttp import web

from ostiary_gateway.settings import GatewaySettings
from ostiary_gateway.telemetry.monitor import MetricsReading
from ostiary_gateway.telemetry.slo import slowest_policies

_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"


async def serve_probes(
    listening: socket.socket,
    settings: GatewaySettings,
    read: Callable[[], Awaitable[MetricsReading]],
    unready: Callable[[], str],
) -> None:
    """Serve until cancelled. `unready` says why the gateway is not ready, or nothing."""

    async def handle(request: web.BaseRequest) -> web.Response:
        match request.path:
            case "/healthz":
                return web.Response(text="ok\n")
            case "/readyz":
                reason = unready()
                return web.Response(status=503 if reason else 200, text=f"{reason or 'ok'}\n")
            case "/metrics":
                # In a thread, so that reviews go on while thousands of series are written.
                text = await asyncio.to_thread(_metrics, await read(), settings)
                return web.Response(body=text, headers={"Content-Type": _METRICS_TYPE})
            case "/slo":
                report = _slo(await read(), settings)
                return web.Response(body=report, content_type="application/json")
        return web.Response(status=404, text="no such path; try /healthz, /readyz, /metrics or /slo\n")

    server = web.Server(handle, access_log=None, keepalive_timeout=settings.idle_timeout)
    listener = await asyncio.get_running_loop().create_server(server, sock=listening)
    try:
        await asyncio.Event().wait()
    finally:
        listener.close()
        server.pre_shutdown()
        await server.shutdown(0.1)


def _metrics(reading: MetricsReading, settings: GatewaySettings) -> bytes:
    from ostiary_gateway.telemetry.metrics import exposition

    return exposition(reading, settings)


def _slo(reading: MetricsReading, settings: GatewaySettings) -> bytes:
    objectives = msgspec.to_builtins(reading.standings)
    objectives["latency"]["threshold_seconds"] = settings.objective.latency_seconds
    report = {"objectives": objectives, "slowest_policies": slowest_policies(reading.counts)}
    return msgspec.json.format(msgspec.json.encode(report)) + b"\n"
