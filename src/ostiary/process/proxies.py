"""Picks the proxy for a URL from HTTPS_PROXY, HTTP_PROXY and NO_PROXY, as Go programs do.

Python's own rules know no address ranges, which is how clusters write NO_PROXY.
"""

import os
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address, ip_network

from yarl import URL

# No proxy outside the cluster can reach these.
_ALWAYS_DIRECT = "localhost,127.0.0.0/8,::1,.svc,.cluster.local"


def proxy_for(url: URL) -> str | None:
    proxy = _variable(f"{url.scheme}_proxy")
    if not proxy:
        return None
    direct = f"{_ALWAYS_DIRECT},{os.environ.get('KUBERNETES_SERVICE_HOST', '')},{_variable('no_proxy')}"
    if _is_listed((url.raw_host or "").lower().removesuffix("."), url.port, direct):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _variable(name: str) -> str:
    return (os.environ.get(name.upper()) or os.environ.get(name, "")).strip()


@lru_cache(maxsize=256)
def _is_listed(host: str, port: int | None, listing: str) -> bool:
    entries = listing.lower().replace(",", " ").split()
    return any(_covers(entry, host) or _covers(entry.removesuffix(f":{port}"), host) for entry in entries)


def _covers(entry: str, host: str) -> bool:
    """`example.com` covers that name and those below it, and `.example.com` only those below."""
    if entry == "*":
        return True
    with suppress(ValueError):
        address = ip_address(host)
        with suppress(ValueError):
            return address in ip_network(entry.strip("[]"), strict=False)
        return False
    name = entry.removeprefix("*").removesuffix(".")
    return host == name or host.endswith(f".{name.removeprefix('.')}")
