"""The HTTPS port that takes reviews, on aiohttp's low-level server."""

import asyncio
import socket
import ssl
from time import monotonic

import msgspec
from aiohttp import web
from msgspec.structs import replace

from ostiary.ir.selection import Conversion
from ostiary.process import logs
from ostiary_gateway.dispatch.dispatcher import Dispatcher
from ostiary_gateway.envelope import ReviewEnvelope, asked_resource, decode_envelope, enclose
from ostiary_gateway.http.bodies import BodyReader, decode_or_refuse
from ostiary_gateway.http.replies import RequestRefused, closing, review_reply, text_reply
from ostiary_gateway.http.routes import WebhookRoutes
from ostiary_gateway.paths import WebhookTarget
from ostiary_gateway.settings import GatewaySettings
from ostiary_gateway.telemetry.counts import Counts

_LISTEN_BACKLOG = 4096
_DRAIN_POLL_SECONDS = 0.05
_QUIET_POLLS = 3  # A request may be on its way over an open connection.


class _AlreadySent(web.StreamResponse):
    """Tells aiohttp that the reply has been written, which spares it making headers."""

    def __init__(self, keep_alive: bool) -> None:
        super().__init__()
        self._stays_open = keep_alive

    @property
    def keep_alive(self) -> bool:
        return self._stays_open

    async def prepare(self, request: web.BaseRequest) -> None:
        pass

    async def write_eof(self, data: bytes = b"") -> None:
        pass


class WebhookServer:
    def __init__(self, settings: GatewaySettings, dispatcher: Dispatcher, counts: Counts) -> None:
        self.routes = WebhookRoutes()
        self.draining = False  # While it is, each reply closes its connection, so that clients go elsewhere.
        self._settings = settings
        self._dispatcher = dispatcher
        self._counts = counts
        self._bodies = BodyReader(settings.read_timeout)
        self._tracing = bool(settings.otlp_endpoint)
        self._handling = 0
        self._gate: asyncio.Event | None = None
        self._gate_timer: asyncio.TimerHandle | None = None
        self._kept, self._ended = _AlreadySent(keep_alive=True), _AlreadySent(keep_alive=False)
        self._listener: asyncio.Server | None = None
        self._server = web.Server(
            self._handle,
            access_log=None,
            auto_decompress=False,
            keepalive_timeout=settings.idle_timeout,
            lingering_time=settings.read_timeout,
        )

    def hold(self, seconds: float) -> None:
        """Make new reviews wait until `release`, or for this long."""
        if self._gate is None:
            self._gate = asyncio.Event()
            self._gate_timer = asyncio.get_running_loop().call_later(seconds, self.release)

    def release(self) -> None:
        if self._gate is not None and self._gate_timer is not None:
            self._gate_timer.cancel()
            self._gate.set()
            self._gate = None

    async def listen(self, listening: socket.socket, context: ssl.SSLContext) -> None:
        self._listener = await asyncio.get_running_loop().create_server(
            self._server,
            sock=listening,
            ssl=context,
            backlog=_LISTEN_BACKLOG,
            ssl_handshake_timeout=self._settings.read_timeout,
            ssl_shutdown_timeout=self._settings.read_timeout,
        )

    async def close(self, deadline: float) -> None:
        """Stop listening, answer what is open until the deadline, and end the connections."""
        if self._listener is not None:
            self._listener.close()
        quiet = 0
        while quiet < _QUIET_POLLS and monotonic() < deadline:
            await asyncio.sleep(_DRAIN_POLL_SECONDS)
            quiet = 0 if self._handling else quiet + 1
        self._server.pre_shutdown()
        await self._server.shutdown(1.0)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        arrived = monotonic()
        keep_alive = request.keep_alive
        self._handling += 1
        try:
            target = self.routes.known.get(request.raw_path) or self.routes.parse(request.raw_path)
            if request.method != "POST":
                raise RequestRefused(405, "POST an AdmissionReview here")
            content = request.content
            body = content.read_nowait() if content.is_eof() else await self._bodies.read(request)
            envelope = decode_or_refuse(decode_envelope, body)
            if self._gate is not None and target.webhook:
                await self._gate.wait()
            if not target.webhook:
                reply = await self._call_handler(target, envelope, body)
            elif not self._dispatcher.loaded:
                reply = text_reply(503, "Ostiary has not loaded its policies yet")
            else:
                if target.converted:
                    target = _with_conversion(target, envelope, body)
                parent = request.headers.get("traceparent", "") if self._tracing else ""
                answer = await self._dispatcher.submit(target, envelope, body, arrived, parent)
                if answer.malformed:
                    raise RequestRefused(400, f"the body is not valid JSON: {answer.malformed}")
                reply = review_reply(answer.body, answer.unevaluated)
        except RequestRefused as refusal:
            self._counts["bad_requests", str(refusal.code)] += 1
            reply = text_reply(refusal.code, refusal.reason)
            keep_alive = keep_alive and request.content.is_eof() and request.method == "POST"
        finally:
            self._handling -= 1
        transport = request.transport
        if transport is None or transport.is_closing():
            return self._ended
        if request.protocol.writing_paused:  # The client keeps asking, and reads no replies.
            transport.abort()
            return self._ended
        if keep_alive and not self.draining:
            transport.write(reply)
            return self._kept
        transport.write(closing(reply))
        return self._ended

    async def _call_handler(self, target: WebhookTarget, envelope: ReviewEnvelope, body: bytes) -> bytes:
        if not target.proven:  # A handler asks the cluster about the user whom the review names.
            raise RequestRefused(403, "only the API server may call this path")
        request = decode_or_refuse(msgspec.json.decode, body)["request"]
        try:
            async with asyncio.timeout(target.timeout):
                fields = await self.routes.handlers[target.path](request)
        except TimeoutError:
            return text_reply(504, "Ostiary timed out")
        except Exception:
            logs.error("route failed", path=target.path)
            return text_reply(500, "Ostiary had an internal error")
        return review_reply(enclose(envelope, msgspec.json.encode({"allowed": False} | fields)[1:]))


def _with_conversion(target: WebhookTarget, envelope: ReviewEnvelope, body: bytes) -> WebhookTarget:
    """Add to the path the version that the client asked in, which decides the policies that run."""
    header = envelope.request
    asked = decode_or_refuse(asked_resource, body) or header.resource
    conversion = str(Conversion(target.webhook, header.route, asked.group, asked.version))
    return replace(target, path=target.path + conversion, selection=target.selection + conversion)
