"""The HTTPS side of a front, on aiohttp's low-level server."""

import asyncio
import socket
import ssl
from time import monotonic
from urllib.parse import parse_qs

import msgspec
from aiohttp import web
from aiohttp.http import HttpProcessingError
from msgspec.structs import replace

from ostiary.cluster.webhooks.proof_paths import split_proof
from ostiary.ir.selection import Conversion, is_converted
from ostiary.model.duration import SECOND, parse_duration
from ostiary.process import logs
from ostiary_gateway.dispatch.dispatcher import Dispatcher
from ostiary_gateway.dispatch.review import SMALL_BYTES
from ostiary_gateway.dispatch.routing import Target
from ostiary_gateway.envelope import Envelope, asked_resource, decode_envelope, enclose
from ostiary_gateway.http.replies import closing, json_reply, text_reply
from ostiary_gateway.interface import Handler
from ostiary_gateway.paths import split_path
from ostiary_gateway.settings import Settings

MAX_BODY_BYTES = 8 * 1024 * 1024
_MAX_ARRIVING_BYTES = 128 * 1024 * 1024
_DEFAULT_TIMEOUT, _MAX_TIMEOUT = 10.0, 30.0  # the API server's
_MAX_TARGETS = 4096
_BACKLOG = 4096


class _Refusal(Exception):
    def __init__(self, code: int, reason: str) -> None:
        self.code = code
        self.reason = reason


class _Sent(web.StreamResponse):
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


class Webhook:
    def __init__(self, settings: Settings, dispatcher: Dispatcher) -> None:
        self._routes: dict[str, Handler] = {}
        self.draining = False
        self.proofs: frozenset[str] | None = None
        self._settings = settings
        self._dispatcher = dispatcher
        self._tracing = bool(settings.otlp_endpoint)
        self._targets: dict[str, Target] = {}
        self._arriving_bytes = 0
        self._handling = 0
        self._gate: asyncio.Event | None = None
        self._gate_timer: asyncio.TimerHandle | None = None
        self._kept, self._ended = _Sent(keep_alive=True), _Sent(keep_alive=False)
        self._listener: asyncio.Server | None = None
        self._server = web.Server(
            self._handle,
            access_log=None,
            auto_decompress=False,
            keepalive_timeout=settings.idle_timeout,
            lingering_time=settings.read_timeout,
        )

    def set_routes(self, routes: dict[str, Handler]) -> None:
        self._routes = routes
        self._targets.clear()

    def trust(self, proofs: frozenset[str] | None) -> None:
        if proofs != self.proofs:
            self.proofs = proofs
            self._targets.clear()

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
            backlog=_BACKLOG,
            ssl_handshake_timeout=self._settings.read_timeout,
            ssl_shutdown_timeout=self._settings.read_timeout,
        )

    async def drain(self) -> None:
        """Go on for the drain delay, sending clients elsewhere; then answer what is open, and stop."""
        self.draining = True
        await asyncio.sleep(self._settings.drain_delay)
        if self._listener is not None:
            self._listener.close()
        give_up = monotonic() + _MAX_TIMEOUT
        quiet = 0
        while quiet < 3 and monotonic() < give_up:  # A request may be on its way over an open connection.
            await asyncio.sleep(0.05)
            quiet = 0 if self._handling or self._dispatcher.auditing else quiet + 1
        self._server.pre_shutdown()
        await self._server.shutdown(1.0)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        arrived = monotonic()
        keep_alive = request.keep_alive
        self._handling += 1
        try:
            target = self._targets.get(request.raw_path) or self._parse_target(request.raw_path)
            if request.method != "POST":
                raise _Refusal(405, "POST an AdmissionReview here")
            content = request.content
            body = content.read_nowait() if content.is_eof() else await self._read(request)
            envelope = _decode(body)
            if target.webhook:
                if target.converted:
                    target = _with_conversion(target, envelope, body)
                if self._gate is not None:
                    await self._gate.wait()
                parent = request.headers.get("traceparent", "") if self._tracing else ""
                reply = await self._dispatcher.submit(target, envelope, body, arrived, parent)
            else:
                reply = await self._hand_over(target, envelope, body)
        except _Refusal as refusal:
            self._dispatcher.tally.counts["bad_requests", str(refusal.code)] += 1
            reply = text_reply(refusal.code, refusal.reason)
            keep_alive = keep_alive and request.content.is_eof() and request.method == "POST"
        finally:
            self._handling -= 1
        transport = request.transport
        if transport is None or transport.is_closing():
            return self._ended
        if request.protocol.writing_paused:  # The client asks on, and reads nothing.
            transport.abort()
            return self._ended
        if keep_alive and not self.draining:
            transport.write(reply)
            return self._kept
        transport.write(closing(reply))
        return self._ended

    def _parse_target(self, url: str) -> Target:
        path, _, query = url.partition("?")
        proof, path = split_proof(path)
        webhook, selection = ("", "") if path in self._routes else split_path(path) or (None, "")
        if webhook is None:
            raise _Refusal(404, "no such path; POST an AdmissionReview to /validate or /mutate")
        timeout = _DEFAULT_TIMEOUT
        for text in parse_qs(query).get("timeout", ()):
            nanoseconds = parse_duration(text)
            if nanoseconds is None or nanoseconds <= 0:
                raise _Refusal(400, "the timeout is not a positive duration; write it like ?timeout=10s")
            timeout = min(nanoseconds / SECOND, _MAX_TIMEOUT)
        if len(self._targets) >= _MAX_TARGETS:
            self._targets.clear()
        path = f"/{webhook}{selection}" if webhook else path
        proven = self.proofs is None or proof in self.proofs
        target = self._targets[url] = Target(
            path, webhook, selection, timeout, proven, is_converted(selection)
        )
        return target

    async def _read(self, request: web.BaseRequest) -> bytes:
        """Read a body that did not come with its headers."""
        too_large = _Refusal(413, f"the body is larger than {MAX_BODY_BYTES >> 20} MiB")
        if (request.content_length or 0) > MAX_BODY_BYTES:
            raise too_large
        if request.transport and request.headers.get("Expect", "").lower() == "100-continue":
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        chunks, size = [], 0
        try:
            async with asyncio.timeout(self._settings.read_timeout):
                while chunk := await request.content.readany():
                    chunks.append(chunk)
                    size += len(chunk)
                    self._arriving_bytes += len(chunk)
                    if size > MAX_BODY_BYTES:
                        raise too_large
                    if self._arriving_bytes > _MAX_ARRIVING_BYTES and size > SMALL_BYTES:
                        raise _Refusal(503, "too many large bodies are arriving at once")
        except TimeoutError:
            raise _Refusal(408, f"the body did not arrive within {self._settings.read_timeout:g}s") from None
        except (ConnectionError, HttpProcessingError, web.RequestPayloadError):
            raise _Refusal(400, "the body broke off") from None
        finally:
            self._arriving_bytes -= size
        return b"".join(chunks)

    async def _hand_over(self, target: Target, envelope: Envelope, body: bytes) -> bytes:
        if not target.proven:  # Such a route asks the cluster about the user whom the review names.
            raise _Refusal(403, "only the API server may call this path")
        try:
            request = msgspec.json.decode(body)["request"]
        except (ValueError, RecursionError):
            raise _Refusal(400, "the body is not valid JSON") from None
        try:
            async with asyncio.timeout(target.timeout):
                fields = await self._routes[target.path](request)
        except TimeoutError:
            return text_reply(504, "Ostiary timed out")
        except Exception:
            logs.error("route failed", path=target.path)
            return text_reply(500, "Ostiary had an internal error")
        return json_reply(enclose(envelope, msgspec.json.encode({"allowed": False} | fields)[1:]))


def _with_conversion(target: Target, envelope: Envelope, body: bytes) -> Target:
    header = envelope.request
    try:
        asked = asked_resource(body) or header.resource
    except msgspec.ValidationError as error:
        raise _Refusal(400, f"the body is not an AdmissionReview: {str(error)[:300]}") from None
    conversion = str(Conversion(target.webhook, header.route, asked.group, asked.version))
    return replace(target, path=target.path + conversion, selection=target.selection + conversion)


def _decode(body: bytes) -> Envelope:
    try:
        return decode_envelope(body)
    except msgspec.ValidationError as error:
        raise _Refusal(400, f"the body is not an AdmissionReview: {str(error)[:300]}") from None
    except RecursionError:
        raise _Refusal(400, "the body is nested too deeply") from None
    except ValueError as error:
        raise _Refusal(400, f"the body is not valid JSON: {error}") from None
