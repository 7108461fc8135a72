"""Reads the kinds of value that several commands' flags take. Each is a `type` for argparse."""

from argparse import ArgumentTypeError
from collections.abc import Callable
from urllib.parse import urlsplit

from ostiary.model.duration import SECOND, parse_duration
from ostiary.model.expiry import in_hours
from ostiary.model.quantity import parse_quantity


def seconds(text: str) -> float:
    nanoseconds = parse_duration(text)
    if nanoseconds is None or nanoseconds < 0:
        raise ArgumentTypeError(f'"{text}" is not a duration; write it like 18ms, 60s or 5m')
    return nanoseconds / SECOND


def lifetime(text: str) -> float:
    try:
        return seconds(in_hours(text))
    except ArgumentTypeError:
        raise ArgumentTypeError(f'"{text}" is not a duration; write it like 48h, 30d or 2w') from None


def at_least(least: int, most: int | None = None) -> Callable[[str], int]:
    def convert(text: str) -> int:
        if not text.isdecimal() or int(text) < least or (most is not None and int(text) > most):
            bounds = f"of at least {least}" if most is None else f"from {least} to {most}"
            raise ArgumentTypeError(f'"{text}" is not a whole number {bounds}')
        return int(text)

    return convert


processes = at_least(1, most=256)


def size(text: str) -> int:
    quantity = parse_quantity(text)
    if quantity is None or quantity.amount < 1:
        raise ArgumentTypeError(f'"{text}" is not a size; write it like 8Mi')
    return int(quantity.amount)


def host(text: str) -> str:
    try:
        text.encode("idna")
    except UnicodeError:
        raise ArgumentTypeError(f'"{text}" is not an address; write it like 0.0.0.0 or ::') from None
    return text.removeprefix("[").removesuffix("]")


def port(text: str, lowest: int = 1) -> int:
    if not text.isdecimal() or not lowest <= int(text) <= 65535:
        raise ArgumentTypeError(f'"{text}" is not a port; give a number from {lowest} to 65535')
    return int(text)


def port_or_zero(text: str) -> int:
    return port(text, 0)


def is_url(text: str) -> bool:
    """Tell whether it is HTTP or HTTPS, with a host and a possible port."""
    try:
        parts = urlsplit(text)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
