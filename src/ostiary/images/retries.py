"""Tries a request to a registry again after a fault that may pass."""

import asyncio
import errno
import random
import socket
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

import aiohttp

# What go-containerregistry tries again, and its pauses.
_PASSING_STATUSES = (408, 429, 499, 500, 502, 503, 504, 522)
_PASSING_ERRORS = (errno.ECONNRESET, errno.ECONNABORTED, errno.EPIPE, errno.ETIMEDOUT, socket.EAI_AGAIN)
_PAUSES, _JITTER = (0.1, 0.3), 0.1


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes
    address: str  # of the server that answered; through a proxy, its name


async def with_retries(attempt: Callable[[], Awaitable[Reply]]) -> Reply:
    for pause in _PAUSES:
        try:
            reply = await attempt()
            if reply.status not in _PASSING_STATUSES:
                return reply
        except (aiohttp.ClientError, OSError) as error:
            if not _may_pass(error):
                raise
        await asyncio.sleep(pause * (1 + _JITTER * random.random()))
    return await attempt()


def _may_pass(error: Exception) -> bool:
    """A connection that broke may work next time. A refused one, or a bad certificate, will not."""
    cause = error.os_error if isinstance(error, aiohttp.ClientConnectorError) else error
    broke = aiohttp.ServerConnectionError | aiohttp.ClientPayloadError | ConnectionResetError
    return isinstance(cause, broke) or getattr(cause, "errno", None) in _PASSING_ERRORS
