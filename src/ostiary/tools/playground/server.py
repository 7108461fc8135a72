"""Serves the playground on loopback, to its own page alone."""

import hmac
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.resources import files

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from ostiary.model.errors import OstiaryError
from ostiary.reporting.dashboard.server import PAGE_HEADERS
from ostiary.tools.playground.examples import StartingPoint
from ostiary.tools.playground.messages import MAX_PANE_CHARACTERS, Experiment, Observation
from ostiary.tools.playground.sandbox import Sandbox

_STATIC = files(__package__) / "static"
_FILES = {
    "/": (_STATIC / "index.html", "text/html"),
    "/style.css": (_STATIC / "style.css", "text/css"),
    "/icon.svg": (files("ostiary.reporting.dashboard") / "static" / "icon.svg", "image/svg+xml"),
    **{f"/{name}.js": (_STATIC / f"{name}.js", "text/javascript") for name in ("app", "editor", "results")},
}
_HEADERS = PAGE_HEADERS | {
    "X-Frame-Options": "DENY",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
}
_MAX_BODY_BYTES = 2 * 1024 * 1024
_TOO_LONG = (
    f"Each pane holds at most {MAX_PANE_CHARACTERS:,} characters. `ostiary explain` takes larger files."
)


class Playground:
    def __init__(self, starting_points: list[StartingPoint]) -> None:
        self._starting_points = starting_points
        self._token = secrets.token_urlsafe(24)
        self._sandbox = Sandbox()
        self._hosts: tuple[str, ...] = ()

    @asynccontextmanager
    async def serving(self, port: int) -> AsyncIterator[str]:
        """Gives the page's address. The token is its fragment, which a browser sends to nobody."""

        @web.middleware
        async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
            return self._refusal(request) or await handler(request)

        async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
            response.headers.update(_HEADERS)

        application = web.Application(middlewares=[guard], client_max_size=_MAX_BODY_BYTES)
        application.on_response_prepare.append(add_headers)
        application.add_routes(
            [
                *(web.get(path, self._file) for path in _FILES),
                web.get("/api/examples", self._examples),
                web.post("/api/observe", self._observe),
            ]
        )
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        try:
            try:
                await web.TCPSite(runner, "127.0.0.1", port).start()
            except OSError as error:
                raise OstiaryError(
                    f"cannot listen on port {port} ({error.strerror}); try another --port"
                ) from None
            port = runner.addresses[0][1]
            self._hosts = (f"127.0.0.1:{port}", f"localhost:{port}")
            yield f"http://{self._hosts[0]}/#{self._token}"
        finally:
            await runner.cleanup()
            await self._sandbox.close()

    def _refusal(self, request: web.Request) -> web.Response | None:
        # Another site could reach loopback under a name of its own, or from a page on another port.
        host = request.headers.get("Host", "").lower()
        if host not in self._hosts or request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            return _refused(403, "Only the playground's own page may ask.")
        offered = request.headers.get("Authorization", "").encode(errors="replace")
        if request.path in _FILES or hmac.compare_digest(offered, f"Bearer {self._token}".encode()):
            return None
        return _refused(401, "Open the whole address that `ostiary play` printed. It holds the token.")

    async def _file(self, request: web.Request) -> web.Response:
        file, content_type = _FILES[request.path]
        return web.Response(body=file.read_bytes(), content_type=content_type, charset="utf-8")

    async def _examples(self, _: web.Request) -> web.Response:
        return _json(msgspec.json.encode(self._starting_points))

    async def _observe(self, request: web.Request) -> web.Response:
        try:
            experiment = msgspec.json.decode(await request.read(), type=Experiment)
        except web.HTTPRequestEntityTooLarge:
            return _refused(413, _TOO_LONG)
        except (ValueError, RecursionError) as error:
            return _refused(400, f"The request cannot be read: {error}")
        if max(len(experiment.policy), len(experiment.object)) > MAX_PANE_CHARACTERS:
            return _refused(413, _TOO_LONG)
        return _json(await self._sandbox.observe(experiment))


def _refused(status: int, reason: str) -> web.Response:
    return _json(msgspec.json.encode(Observation(obstacle=reason)), status)


def _json(body: bytes, status: int = 200) -> web.Response:
    return web.Response(body=body, status=status, content_type="application/json")
