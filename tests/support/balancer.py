"""Stands in for kube-proxy: each new connection goes to the next of a Service's ready endpoints."""

import asyncio
import contextlib
import itertools
import threading


class Balancer:
    """Change `ports` as Pods come and go. Connections that are open stay with their Pod."""

    def __init__(self):
        self.ports = []
        self._turns = itertools.count()
        self._loop = asyncio.new_event_loop()
        self._server = self._loop.run_until_complete(asyncio.start_server(self._connect, "127.0.0.1", 0))
        self.port = self._server.sockets[0].getsockname()[1]
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def close(self):
        asyncio.run_coroutine_threadsafe(self._shut(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def hang_up(self):
        asyncio.run_coroutine_threadsafe(self._hang_up(), self._loop).result()

    async def _shut(self):
        self._server.close()
        await self._hang_up()

    async def _hang_up(self):
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _connect(self, reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.CancelledError):
            if ports := list(self.ports):
                port = ports[next(self._turns) % len(ports)]
                back_reader, back_writer = await asyncio.open_connection("127.0.0.1", port)
                await asyncio.gather(_copy(reader, back_writer), _copy(back_reader, writer))


async def _copy(reader, writer):
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while chunk := await reader.read(1 << 16):
            writer.write(chunk)
            await writer.drain()
