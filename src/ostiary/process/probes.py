"""A server's plain HTTP port: /healthz, /readyz, /metrics and any further pages."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Mapping
from typing import TypeAlias

from aiohttp import web

Page: TypeAlias = Callable[[], Awaitable[bytes]]

_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"


async def serve_probes(
    listening: socket.socket, unready: Callable[[], str], pages: Mapping[str, Page], idle_seconds: float = 120
) -> None:
    """Serve until cancelled. `unready` says why it is not ready, or nothing. All pages but /metrics are JSON."""

    async def handle(request: web.BaseRequest) -> web.Response:
        path = request.path
        if path in pages:
            content_type = _METRICS_TYPE if path == "/metrics" else "application/json"
            return web.Response(body=await pages[path](), headers={"Content-Type": content_type})
        if path in ("/healthz", "/readyz"):
            reason = unready() if path == "/readyz" else ""
            return web.Response(status=503 if reason else 200, text=f"{reason or 'ok'}\n")
        return web.Response(status=404, text=f"no such path; try /healthz, /readyz, {' or '.join(pages)}\n")

    server = web.Server(handle, access_log=None, keepalive_timeout=idle_seconds)
    listener = await asyncio.get_running_loop().create_server(server, sock=listening)
    try:
        await asyncio.Event().wait()
    finally:
        listener.close()
        server.pre_shutdown()
        await server.shutdown(0.1)
