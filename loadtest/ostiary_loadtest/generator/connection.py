"""One TLS connection that carries one HTTP exchange at a time, driven by the event loop's callbacks.

A greenlet and a full HTTP client for each request cost twice the CPU, on cores that the webhook needs.
"""

import ssl
from collections.abc import Callable
from time import perf_counter

import gevent
from geventhttpclient._parser import HTTPParseError, HTTPResponseParser

_READ, _WRITE = 1, 2
_BLOCK = 1 << 16
_SURELY_OPEN_SECONDS = 0.2


class Response(HTTPResponseParser):
    """Keeps the body, and the one header in which the gateway says that it did not evaluate a review."""

    body = b""
    unevaluated = ""
    complete = False
    _header = ""

    def _on_header_field(self, name: str) -> None:
        self._header = name

    def _on_header_value(self, value: str) -> None:
        if self._header.lower() == "ostiary-unevaluated":
            self.unevaluated = value

    def _on_body(self, part: bytearray) -> None:
        self.body += part

    def _on_message_complete(self) -> None:
        self.complete = True

    def _ignore(self, *_: object) -> None:
        """The parser calls every hook."""

    _on_message_begin = _on_status = _on_headers_complete = _ignore


class Connection:
    """Calls `done` with each exchange's response, or with the reason why there is none."""

    def __init__(self, stream: ssl.SSLSocket, done: Callable[["Connection", Response | str], None]) -> None:
        stream.setblocking(False)
        loop = gevent.get_hub().loop
        self._stream = stream
        self._done = done
        self._reader, self._writer = loop.io(stream.fileno(), _READ), loop.io(stream.fileno(), _WRITE)
        self._response = Response()
        self._unsent = b""
        self._used_at = perf_counter()

    def send(self, request: bytes) -> None:
        self._response, self._unsent = Response(), request
        self._reader.start(self._read)
        self._write()

    @property
    def reusable(self) -> bool:
        """A server may answer before it has read the whole request, as when it is too large."""
        return self._response.complete and bool(self._response.should_keep_alive()) and not self._unsent

    def is_open(self) -> bool:
        """Tell whether the server has kept this idle connection."""
        if perf_counter() - self._used_at < _SURELY_OPEN_SECONDS:
            return True
        try:
            self._stream.recv(1)
        except OSError as error:
            return isinstance(error, ssl.SSLWantReadError)
        return False

    def close(self) -> None:
        for watcher in (self._reader, self._writer):
            watcher.stop()
            watcher.close()
        self._stream.close()

    def _write(self) -> None:
        try:
            while self._unsent:
                self._unsent = self._unsent[self._stream.send(self._unsent) :]
        except (ssl.SSLWantWriteError, ssl.SSLWantReadError):
            self._writer.start(self._write)
        except OSError as error:
            self._done(self, str(error))
        else:
            self._writer.stop()

    def _read(self) -> None:
        response = self._response
        try:
            data = self._stream.recv(_BLOCK)
            response.feed(data)
        except ssl.SSLWantReadError:
            return
        except (OSError, HTTPParseError) as error:
            self._done(self, str(error))
            return
        if response.complete:
            self._reader.stop()
            self._used_at = perf_counter()
            self._done(self, response)
        elif not data:
            self._done(self, "the connection was closed before the answer")
