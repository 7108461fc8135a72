"""The argparse types for addresses, which `serve` and `controller` share."""

import argparse
from urllib.parse import urlsplit


def host(text: str) -> str:
    try:
        text.encode("idna")
    except UnicodeError:
        raise argparse.ArgumentTypeError(f'"{text}" is not an address; write it like 0.0.0.0 or ::') from None
    return text.removeprefix("[").removesuffix("]")


def port(text: str, lowest: int = 1) -> int:
    if not text.isdecimal() or not lowest <= int(text) <= 65535:
        raise argparse.ArgumentTypeError(f'"{text}" is not a port; give a number from {lowest} to 65535')
    return int(text)


def port_or_zero(text: str) -> int:
    return port(text, 0)


def is_url(text: str) -> bool:
    """Tell whether it is HTTP or HTTPS, with a host and no port that cannot be."""
    try:
        parts = urlsplit(text)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
