"""Connections as the API server uses them: one for each request in flight.

A request that finds none idle takes whichever comes first, a new one or one that is freed.
"""

import socket
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from time import perf_counter

from gevent.pool import Group
from msgspec import Struct

from ostiary_loadtest.generator.connection import Connection, Response
from ostiary_loadtest.job import Endpoint, RequestOutcome
from ostiary_loadtest.tls import client_context, connect

# A handshake costs this client as much as twenty requests, so unbounded dialling turns one stall into many.
_MAX_DIALS = 2


class Exchange(Struct, gc=False):
    number: int
    due: float
    lag: float
    request: bytes
    deadline: float  # by perf_counter: for a connection, and then anew for the answer
    fresh: bool  # on a connection of its own


Fault = tuple[RequestOutcome, str]


class Pool:
    def __init__(self, endpoint: Endpoint, finished: Callable[[Exchange, Response | Fault], None]) -> None:
        self._endpoint = endpoint
        self._finished = finished
        self._context = client_context(endpoint)
        self._address = ""
        self._idle: list[Connection] = []
        self._busy: dict[Connection, Exchange] = {}
        self._waiting: deque[Exchange] = deque()
        self._dials, self._fresh_dials = Group(), Group()
        self._late = (RequestOutcome.TIMEOUT, f"no answer within {endpoint.patience} s")

    @property
    def in_flight(self) -> int:
        return len(self._busy) + len(self._waiting) + len(self._fresh_dials)

    def open(self, count: int) -> None:
        """Open connections beforehand. If that fails, so will the requests, which say why."""
        with suppress(OSError):
            while len(self._idle) < count:
                self._idle.append(self._connect())

    def submit(self, exchange: Exchange) -> None:
        if exchange.fresh:
            self._fresh_dials.spawn(self._dial_for, exchange)
            return
        while self._idle:
            connection = self._idle.pop()
            if connection.is_open():
                self._start(connection, exchange)
                return
            connection.close()
        self._waiting.append(exchange)
        if len(self._dials) < _MAX_DIALS:
            self._dials.spawn(self._dial_while_needed)

    def expire(self) -> None:
        now = perf_counter()
        for connection in [each for each, exchange in self._busy.items() if exchange.deadline < now]:
            connection.close()
            self._finished(self._busy.pop(connection), self._late)
        while self._waiting and self._waiting[0].deadline < now:
            self._finished(self._waiting.popleft(), self._late)

    def close(self) -> None:
        self._dials.kill()
        while self._idle:
            self._idle.pop().close()

    def _connect(self) -> Connection:
        endpoint = self._endpoint
        stream = connect(endpoint, self._context, self._address)
        # gevent looks names up in a thread, at a cost that rivals the handshake's.
        self._address = stream.getpeername()[0] if stream.family == socket.AF_INET else ""
        return Connection(stream, self._done)

    def _dial_for(self, exchange: Exchange) -> None:
        try:
            self._start(self._connect(), exchange)
        except OSError as error:
            self._finished(exchange, (RequestOutcome.CONNECTION, str(error)))

    def _dial_while_needed(self) -> None:
        while self._waiting:
            try:
                self._release(self._connect())
            except OSError as error:
                if self._waiting:
                    self._finished(self._waiting.popleft(), (RequestOutcome.CONNECTION, str(error)))

    def _start(self, connection: Connection, exchange: Exchange) -> None:
        # Hanging up on one that had waited long would cost a handshake, and so make the next wait longer.
        exchange.deadline = perf_counter() + self._endpoint.patience
        self._busy[connection] = exchange
        connection.send(exchange.request)

    def _release(self, connection: Connection) -> None:
        if self._waiting:
            self._start(connection, self._waiting.popleft())
        else:
            self._idle.append(connection)

    def _done(self, connection: Connection, answer: Response | str) -> None:
        exchange = self._busy.pop(connection)
        self._finished(exchange, (RequestOutcome.CONNECTION, answer) if isinstance(answer, str) else answer)
        if isinstance(answer, str) or exchange.fresh or not connection.reusable:
            connection.close()
        else:
            self._release(connection)
