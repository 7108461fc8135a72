"""Keeps a registry from sending the client to a private address that is not the registry's own."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any

import aiohttp
from aiohttp.connector import Connection

_NAT64 = ip_network("64:ff9b::/96")
# Clouds serve instance metadata here, and `ipaddress` calls both global.
_METADATA = (ip_network("192.0.0.0/24"), ip_network("168.63.129.16/32"))


def is_public(text: str) -> bool:
    """An IPv6 address that wraps an IPv4 one is judged by that. What is no address is not public."""
    try:
        address = ip_address(text)
    except ValueError:
        return False
    if isinstance(address, IPv6Address):
        inner = IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        if inner := inner or address.ipv4_mapped or address.sixtofour:
            address = inner
        elif address.is_site_local:
            return False
    special = address.is_multicast or address.is_reserved or any(address in each for each in _METADATA)
    return address.is_global and not special


async def resolves_to_public(host: str) -> bool:
    """For a host that a proxy will dial. One that cannot be resolved here is not known to be public."""
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except OSError:
        return False
    return all(is_public(str(each[4][0])) for each in found)


@dataclass
class Hop:
    """One request. With `home`, the address of the registry, it may reach only that and public ones."""

    home: str | None = None
    reached: str = ""
    refused: bool = False

    def permits(self, address: str) -> bool:
        return self.home is None or address == self.home or is_public(address)


# aiohttp tells its socket factory nothing about the request.
_hop: ContextVar[Hop] = ContextVar("hop")


@contextmanager
def taking(hop: Hop) -> Iterator[None]:
    token = _hop.set(hop)
    try:
        yield
    finally:
        _hop.reset(token)


class GuardedConnector(aiohttp.TCPConnector):
    """Judges the address of each socket, so no name, spelling or change in DNS gets past. Use it in `taking`."""

    def __init__(self, limit: int, limit_per_host: int) -> None:
        super().__init__(limit=limit, limit_per_host=limit_per_host, socket_factory=_socket_for)

    async def connect(self, *arguments: Any, **named: Any) -> Connection:
        hop = _hop.get()
        while True:
            connection = await super().connect(*arguments, **named)
            peer = connection.transport and connection.transport.get_extra_info("peername")
            if peer and hop.permits(peer[0]):
                hop.reached = peer[0]
                return connection
            connection.close()  # It was kept from a request that could go there.
            if not peer:
                raise aiohttp.ServerDisconnectedError


def _socket_for(target: aiohttp.AddrInfoType) -> socket.socket:
    family, kind, protocol, _, address = target
    hop = _hop.get()
    if not hop.permits(str(address[0])):
        hop.refused = True
        raise PermissionError("the address is private")
    return socket.socket(family, kind, protocol)
