"""Which addresses are public. This is arithmetic on ranges, and nothing is dialled."""

from ipaddress import ip_network

import pytest

from ostiary.images.addresses import is_public

RANGES = {
    "this network": "0.0.0.0/8",
    "private": "10.0.0.0/8",
    "private, 172": "172.16.0.0/12",
    "private, 192": "192.168.0.0/16",
    "shared": "100.64.0.0/10",
    "loopback": "127.0.0.0/8",
    "link-local": "169.254.0.0/16",
    "protocol assignments": "192.0.0.0/24",
    "multicast and reserved": "224.0.0.0/3",
    "IPv6 loopback and IPv4-compatible": "::/96",
    "unique local": "fc00::/7",
    "IPv6 link-local, site-local": "fe80::/9",
    "local NAT64": "64:ff9b:1::/48",
    "Teredo": "2001::/32",
}


def forms(address):
    if address.version == 6:
        return [str(address)]
    digits = address.packed.hex()
    return [str(address), f"::ffff:{address}", f"64:ff9b::{address}", f"2002:{digits[:4]}:{digits[4:]}::"]


@pytest.mark.parametrize("name", RANGES)
def test_no_form_of_a_special_range_is_public(name):
    network = ip_network(RANGES[name])
    for place in (0, 1, network.num_addresses // 2, -1):
        assert not any(map(is_public, forms(network[place])))


@pytest.mark.parametrize("name", ["private", "private, 172", "shared", "link-local"])
def test_what_follows_a_special_range_is_public(name):
    assert all(map(is_public, forms(ip_network(RANGES[name])[-1] + 1)))


@pytest.mark.parametrize("text", ["", "localhost", "127.1", "2130706433", "0177.0.0.1"])
def test_what_only_a_resolver_reads_as_an_address_is_not_public(text):
    assert not is_public(text)
