"""A front: one process's share of the port, with its own streams to the workers."""

import asyncio
import socket
import ssl
from collections.abc import Callable

from ostiary.model.errors import OstiaryError
from ostiary.model.result import PolicyRef
from ostiary_gateway.dispatch.dispatcher import Dispatcher
from ostiary_gateway.dispatch.routing import Table
from ostiary_gateway.http import tls
from ostiary_gateway.http.webhook import Webhook
from ostiary_gateway.memory import keep_trimmed
from ostiary_gateway.pool.stream import Link
from ostiary_gateway.settings import Settings


class Front:
    def __init__(
        self,
        settings: Settings,
        index: int,
        credentials: tls.Credentials,
        spread: Callable[[tuple[PolicyRef, ...]], None],
        connection_changed: Callable[[Link], None],
    ) -> None:
        self.dispatcher = Dispatcher(settings, index, spread, connection_changed)
        self.webhook = Webhook(settings, self.dispatcher)
        self.credentials = credentials
        self._settings = settings
        self._context: ssl.SSLContext = tls.make_context(credentials, settings.folder)

    async def run(self) -> None:
        """Run until cancelled."""
        await asyncio.gather(self.dispatcher.run(), keep_trimmed())

    async def listen(self, listening: socket.socket) -> None:
        await self.webhook.listen(listening, self._context)

    def switch(self, table: Table) -> None:
        self.dispatcher.switch(table)
        self.webhook.release()

    def set_credentials(self, credentials: tls.Credentials) -> None:
        """Use these for new connections, or raise InputError and keep the last."""
        if credentials != self.credentials:
            tls.make_context(credentials, self._settings.folder)
            tls.install(self._context, credentials, self._settings.folder)
            self.credentials = credentials


def bind(host: str, port: int, flag: str, *, shared: bool = False) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server(
            (host, port), family=family, reuse_port=shared, dualstack_ipv6=host == "::"
        )
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise OstiaryError(
            f"cannot listen on {host}:{port}: {cause}; choose another {flag} or --host"
        ) from None
