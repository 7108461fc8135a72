"""IP addresses and CIDR ranges."""

import re
from collections.abc import Callable
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address

from ostiary.lang.cel.declarations import Library
from ostiary.lang.cel.values import Opaque
from ostiary.model.errors import EvalError

LIBRARY = Library()

_MAX_LENGTH = 64
_PREFIX_LENGTH = re.compile(r"0|[1-9][0-9]{0,2}")


@LIBRARY.named_type
class Ip(Opaque, frozen=True):
    cel_name = "net.IP"
    address: IPv4Address | IPv6Address

    def __str__(self) -> str:
        return str(self.address)


@LIBRARY.named_type
class Cidr(Opaque, frozen=True):
    cel_name = "net.CIDR"
    ip: Ip  # as written, with its host bits
    length: int

    def __str__(self) -> str:
        return f"{self.ip}/{self.length}"


@LIBRARY.function("ip")
def to_ip(text: str) -> Ip:
    return _parse(text[:_MAX_LENGTH])


@lru_cache(maxsize=512)
def _parse(text: str) -> Ip:
    try:
        address = ip_address(text)
    except ValueError:
        raise EvalError(f'IP Address "{text}" parse error during conversion from string') from None
    if "%" in text:
        raise EvalError(f'IP address "{text}" with zone value is not allowed')
    if isinstance(address, IPv6Address) and address.ipv4_mapped is not None:
        if "." in text:
            raise EvalError(f'IPv4-mapped IPv6 address "{text}" is not allowed')
        return Ip(address.ipv4_mapped)
    return Ip(address)


@LIBRARY.function("cidr")
def to_cidr(text: str) -> Cidr:
    address, _, length = text.partition("/")
    if not _PREFIX_LENGTH.fullmatch(length) or int(length) > to_ip(address).address.max_prefixlen:
        raise EvalError(f'network address parse error during conversion from string: "{text[:_MAX_LENGTH]}"')
    return Cidr(to_ip(address), int(length))


def _parses(parse: Callable[[str], object], text: str) -> bool:
    try:
        parse(text)
    except EvalError:
        return False
    return True


@LIBRARY.function("isIP")
def is_ip(text: str) -> bool:
    return _parses(to_ip, text)


@LIBRARY.function("isCIDR")
def is_cidr(text: str) -> bool:
    return _parses(to_cidr, text)


@LIBRARY.function("ip.isCanonical")
def is_canonical(text: str) -> bool:
    return str(to_ip(text)) == text


@LIBRARY.function("string")
def to_string(value: Ip | Cidr) -> str:
    return str(value)


@LIBRARY.method("family")
def family(ip: Ip) -> int:
    return ip.address.version


@LIBRARY.method("isUnspecified")
def is_unspecified(ip: Ip) -> bool:
    return ip.address.is_unspecified


@LIBRARY.method("isLoopback")
def is_loopback(ip: Ip) -> bool:
    return ip.address.is_loopback


@LIBRARY.method("isLinkLocalUnicast")
def is_link_local_unicast(ip: Ip) -> bool:
    return ip.address.is_link_local


@LIBRARY.method("isLinkLocalMulticast")
def is_link_local_multicast(ip: Ip) -> bool:
    packed = ip.address.packed
    return packed[:3] == b"\xe0\0\0" if family(ip) == 4 else packed[0] == 0xFF and packed[1] % 16 == 2


@LIBRARY.method("isGlobalUnicast")
def is_global_unicast(ip: Ip) -> bool:
    """As in Go, private addresses count."""
    address = ip.address
    special = address.is_unspecified or address.is_loopback or address.is_multicast or address.is_link_local
    return not special and address.packed != b"\xff" * 4


@LIBRARY.method("containsIP")
def contains_ip(cidr: Cidr, other: Ip | str) -> bool:
    ip = to_ip(other) if isinstance(other, str) else other
    return masked(cidr) == masked(Cidr(ip, cidr.length)) if family(ip) == family(cidr.ip) else False


@LIBRARY.method("containsCIDR")
def contains_cidr(cidr: Cidr, other: Cidr | str) -> bool:
    inner = to_cidr(other) if isinstance(other, str) else other
    return inner.length >= cidr.length and contains_ip(cidr, inner.ip)


@LIBRARY.method("ip")
def ip_of(cidr: Cidr) -> Ip:
    return cidr.ip


@LIBRARY.method("prefixLength")
def prefix_length(cidr: Cidr) -> int:
    return cidr.length


@LIBRARY.method("masked")
def masked(cidr: Cidr) -> Cidr:
    address = cidr.ip.address
    host_bits = address.max_prefixlen - cidr.length
    return Cidr(Ip(type(address)(int(address) >> host_bits << host_bits)), cidr.length)
