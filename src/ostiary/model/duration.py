"""Go's durations, such as `1h30m`, as whole nanoseconds."""

import re
from functools import lru_cache

SECOND = 10**9
_UNITS = {
    "ns": 1,
    "us": 10**3,
    "\N{MICRO SIGN}s": 10**3,
    "\N{GREEK SMALL LETTER MU}s": 10**3,
    "ms": 10**6,
    "s": SECOND,
    "m": 60 * SECOND,
    "h": 3600 * SECOND,
}
_PART = re.compile(r"([0-9]{0,30})(?:\.([0-9]{0,30}))?([^0-9.]+)")
_MAX_CACHED_LENGTH = 64


def parse_duration(text: str) -> int | None:
    """Parse as `time.ParseDuration` does, or return None when the text is not a duration."""
    return _parse(text) if len(text) <= _MAX_CACHED_LENGTH else _parse.__wrapped__(text)


@lru_cache(maxsize=512)
def _parse(text: str) -> int | None:
    body = text[1:] if text.startswith(("+", "-")) else text
    if body == "0":
        return 0
    total = position = 0
    while position < len(body):
        part = _PART.match(body, position)
        if part is None or part[3] not in _UNITS or not (part[1] or part[2]):
            return None
        fraction = part[2] or ""
        total += int(part[1] + fraction) * _UNITS[part[3]] // 10 ** len(fraction)
        position = part.end()
    total = -total if text.startswith("-") else total
    return total if body and -(2**63) <= total < 2**63 else None


def format_duration(nanoseconds: int) -> str:
    """Write as `time.Duration.String` does: `1h0m0s`, `1.5s`, `20ms`."""
    sign, size = "-" if nanoseconds < 0 else "", abs(nanoseconds)
    if size == 0:
        return "0s"
    if size < SECOND:
        unit = "ns" if size < 10**3 else "\N{MICRO SIGN}s" if size < 10**6 else "ms"
        return f"{sign}{_decimal(size, _UNITS[unit])}{unit}"
    minutes, rest = divmod(size, 60 * SECOND)
    hours = f"{minutes // 60}h" if minutes >= 60 else ""
    return f"{sign}{hours}{f'{minutes % 60}m' if minutes else ''}{_decimal(rest, SECOND)}s"


def _decimal(count: int, unit: int) -> str:
    whole, fraction = divmod(count, unit)
    return f"{whole}.{str(unit + fraction)[1:].rstrip('0')}" if fraction else str(whole)
