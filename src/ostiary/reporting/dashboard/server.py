"""Serves the dashboard's files and its JSON."""

import hmac
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from importlib.resources import files
from ipaddress import ip_address

import orjson
from aiohttp import web
from aiohttp.typedefs import Handler

from ostiary.model.errors import OstiaryError
from ostiary.model.values import Json, JsonObject
from ostiary.reporting.dashboard import views

_FILES = {
    "/": ("index.html", "text/html"),
    "/style.css": ("style.css", "text/css"),
    "/icon.svg": ("icon.svg", "image/svg+xml"),
    **{f"/{name}.js": (f"{name}.js", "text/javascript") for name in ("app", "pages", "parts")},
}
PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_LAST_OFFSET = 100_000


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


class Dashboard:
    def __init__(
        self,
        state: Callable[[], Awaitable[views.State]],
        gateways: Callable[[], Awaitable[JsonObject]],
        token: str = "",
    ) -> None:
        self._state, self._gateways, self._token = state, gateways, token

    @asynccontextmanager
    async def serving(self, host: str, port: int) -> AsyncIterator[int]:
        """Gives the port. Raises OSError if it cannot listen."""

        @web.middleware
        async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
            try:
                response = self._refusal(request) or await handler(request)
            except OstiaryError as error:
                response = _json({"error": str(error)}, 503)
            response.headers.update(PAGE_HEADERS)
            return response

        application = web.Application(middlewares=[guard])
        application.add_routes(
            [
                *(web.get(path, self._file) for path in _FILES),
                web.get("/api/overview", self._overview),
                web.get("/api/gateways", self._admission),
                web.get("/api/results", self._results),
                web.get("/api/objects/{uid}", self._object),
            ]
        )
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            await web.TCPSite(runner, host, port).start()
            yield runner.addresses[0][1]
        finally:
            await runner.cleanup()

    def _refusal(self, request: web.Request) -> web.Response | None:
        if not self._token:
            # Another site's page could reach loopback under a name of its own.
            host = request.host if request.host.endswith("]") else request.host.rsplit(":", 1)[0]
            local = is_loopback(host.strip("[]").lower())
            return None if local else _json({"error": "with no token, open this as localhost"}, 403)
        offered = request.headers.get("Authorization", "").encode(errors="replace")
        if request.path in _FILES or hmac.compare_digest(offered, f"Bearer {self._token}".encode()):
            return None
        response = _json({"error": "this needs the dashboard's token"}, 401)
        response.headers["WWW-Authenticate"] = "Bearer"
        return response

    async def _file(self, request: web.Request) -> web.Response:
        name, content_type = _FILES[request.path]
        body = (files(__package__) / "static" / name).read_bytes()
        return web.Response(body=body, content_type=content_type, charset="utf-8")

    async def _overview(self, _: web.Request) -> web.Response:
        return _json(views.overview(await self._state()))

    async def _admission(self, _: web.Request) -> web.Response:
        return _json(await self._gateways())

    async def _results(self, request: web.Request) -> web.Response:
        offset = request.query.get("offset") or "0"
        if not offset.isdecimal() or len(offset) > 9 or int(offset) > _LAST_OFFSET:
            return _json({"error": f"offset must be a number from 0 to {_LAST_OFFSET}"}, 400)
        return _json(views.search((await self._state()).store, request.query, int(offset)))

    async def _object(self, request: web.Request) -> web.Response:
        found = views.report((await self._state()).store, request.match_info["uid"])
        return _json(found) if found else _json({"error": "This object has no report. It may be gone."}, 404)


def _json(value: Json, status: int = 200) -> web.Response:
    return web.Response(body=orjson.dumps(value), status=status, content_type="application/json")
