"""Calls between the first front and another, as pickles over a socket pair that only they hold."""

import asyncio
import contextlib
import inspect
import itertools
import pickle
import socket
from collections.abc import Callable, Mapping
from typing import Any

_LENGTH_BYTES = 4


class Peer:
    """Messages are handled in the order sent. A call raises what its handler raised, or ConnectionError."""

    def __init__(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        handlers: Mapping[str, Callable[..., Any]],
    ) -> None:
        self._reader = reader
        self._writer = writer
        self._handlers = handlers
        self._numbers = itertools.count(1)
        self._calls: dict[int, asyncio.Future[Any]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    @classmethod
    async def over(cls, end: socket.socket, handlers: Mapping[str, Callable[..., Any]]) -> "Peer":
        return cls(*await asyncio.open_unix_connection(sock=end), handlers)

    @property
    def unsent_bytes(self) -> int:
        return 0 if self._writer.is_closing() else self._writer.transport.get_write_buffer_size()

    def tell(self, name: str, *arguments: object) -> None:
        self._send(name, 0, arguments)

    async def call(self, name: str, *arguments: object) -> Any:
        if self._writer.is_closing():
            raise ConnectionError
        number = next(self._numbers)
        self._calls[number] = asyncio.get_running_loop().create_future()
        try:
            self._send(name, number, arguments)
            return await self._calls[number]
        finally:
            del self._calls[number]

    async def run(self) -> None:
        """Handle messages until the other end closes."""
        try:
            with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
                while True:
                    length = int.from_bytes(await self._reader.readexactly(_LENGTH_BYTES))
                    self._receive(*pickle.loads(await self._reader.readexactly(length)))
        finally:
            self._writer.close()
            for call in self._calls.values():
                if not call.done():
                    call.set_exception(ConnectionError())

    def _receive(self, name: str, number: int, content: Any) -> None:
        if name:
            task = asyncio.create_task(self._handle(name, number, content))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        elif (call := self._calls.get(number)) and not call.done():
            (call.set_exception if isinstance(content, Exception) else call.set_result)(content)

    async def _handle(self, name: str, number: int, arguments: tuple[object, ...]) -> None:
        try:
            result = self._handlers[name](*arguments)
            if inspect.isawaitable(result):
                result = await result
        except Exception as error:
            if not number:
                raise
            result = error
        if number:
            self._send("", number, result)

    def _send(self, name: str, number: int, content: object) -> None:
        if not self._writer.is_closing():
            message = pickle.dumps((name, number, content))
            self._writer.write(len(message).to_bytes(_LENGTH_BYTES) + message)
