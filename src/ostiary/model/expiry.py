"""The `cleanup.kyverno.io/ttl` label, which says when an object is to go."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from ostiary.model.duration import SECOND, parse_duration
from ostiary.model.values import Json, dig

TTL_LABEL = "cleanup.kyverno.io/ttl"
TTL_TIME = "%Y-%m-%dT%H%M%SZ"  # A label cannot hold a colon.
_DAYS = re.compile(r"([0-9]{1,9}(?:\.[0-9]+)?)([dw])")


def expiry_of(body: Json) -> float | None:
    """The label gives a date, a time, or a duration from the object's creation.

    None if it is none of them, or if the duration has not begun because the object is not stored.
    """
    text = str(dig(body, "metadata", "labels", TTL_LABEL) or "")
    if (nanoseconds := parse_duration(in_hours(text))) is not None:
        created = parse_time(str(dig(body, "metadata", "creationTimestamp")))
        return None if created is None else created + nanoseconds / SECOND
    for form in (TTL_TIME, "%Y-%m-%d"):
        with suppress(ValueError):
            when = datetime.strptime(text, form).replace(tzinfo=UTC)
            if when.strftime(form) == text:
                return when.timestamp()
    return None


def in_hours(duration: str) -> str:
    """A TTL may count days and weeks, which other durations may not."""
    return _DAYS.sub(lambda part: f"{float(part[1]) * (24 if part[2] == 'd' else 168):f}h", duration)


def parse_time(text: str) -> float | None:
    """Seconds since the epoch, or None for what is not a time with a zone."""
    with suppress(ValueError):
        if (moment := datetime.fromisoformat(text)).tzinfo:
            return moment.timestamp()
    return None
