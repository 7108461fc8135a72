"""IP addresses and CIDR ranges."""

from ipaddress import IPv4Network, IPv6Network, collapse_addresses, ip_network

from ostiary.lang.rego.builtins.collections import Items, members_of_type
from ostiary.lang.rego.builtins.registry import Table
from ostiary.lang.rego.values import RegoSet, make_set, value_of
from ostiary.lang.scope import Context
from ostiary.model.values import Json


def _range(cidr: str) -> IPv4Network | IPv6Network:
    if not cidr.partition("/")[2].isdigit():
        raise ValueError
    return ip_network(cidr, strict=False)


def _is_valid(cidr: Json) -> bool:
    try:
        return isinstance(cidr, str) and _range(cidr) is not None
    except ValueError:
        return False


def _contains(cidr: str, cidr_or_ip: str) -> bool:
    outer, inner = _range(cidr), _range(cidr_or_ip) if "/" in cidr_or_ip else ip_network(cidr_or_ip)
    if isinstance(inner, IPv6Network) and (mapped := inner.network_address.ipv4_mapped):
        inner = IPv4Network((mapped, inner.prefixlen - 96))
    return inner.network_address in outer and inner.broadcast_address in outer


def _intersects(first: str, second: str) -> bool:
    return _range(first).overlaps(_range(second))


def _expand(context: Context, cidr: str) -> RegoSet:
    addresses = _range(cidr)
    context.charge(addresses.num_addresses * 8)
    return make_set(map(str, addresses))


def _labelled(operand: Json) -> list[tuple[Json, str]]:
    """Each address with what identifies it: itself, its index or its key."""
    pairs: list[tuple[Json, Json]]
    if isinstance(operand, list):
        pairs = list(enumerate(operand))
    elif isinstance(operand, dict):
        pairs = [(value_of(key), item) for key, item in operand.items()]
    else:
        pairs = [(operand, operand)] if isinstance(operand, str) else []
    labelled = [(label, item[0] if isinstance(item, list) and item else item) for label, item in pairs]
    members_of_type([address for _, address in labelled], str)
    return labelled


def _contains_matches(context: Context, cidrs: Json, addresses: Json) -> RegoSet:
    outers, inners = _labelled(cidrs), _labelled(addresses)
    context.charge(len(outers) * len(inners) * 8)
    return make_set(
        [outer, inner] for outer, cidr in outers for inner, address in inners if _contains(cidr, address)
    )


def _merge(addresses: Items) -> RegoSet:
    networks: list[Json] = [
        _range(each) if "/" in each else _classful(each) for each in members_of_type(addresses, str)
    ]
    families = ([network for network in networks if network.version == version] for version in (4, 6))
    return make_set(str(merged) for family in families for merged in collapse_addresses(family))


def _classful(address: str) -> IPv4Network:
    """Go gives a bare IPv4 address the mask of its class."""
    first = IPv4Network(address).network_address.packed[0]
    return IPv4Network(f"{address}/{8 if first < 128 else 16 if first < 192 else 24}", strict=False)


FUNCTIONS: Table = {
    "net.cidr_contains": _contains,
    "net.cidr_overlap": _contains,
    "net.cidr_contains_matches": _contains_matches,
    "net.cidr_intersects": _intersects,
    "net.cidr_is_valid": _is_valid,
    "net.cidr_expand": _expand,
    "net.cidr_merge": _merge,
}
