"""Times, as nanoseconds since the epoch, alone or in an array with a time zone."""

import calendar
import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import TypeAlias
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from ostiary.lang.go_time import EPOCH, RFC3339, Instant, format_time, parse_time
from ostiary.lang.rego.builtins.registry import Table
from ostiary.lang.rego.values import UNDEFINED
from ostiary.lang.scope import Context
from ostiary.model.duration import SECOND, parse_duration
from ostiary.model.values import Json

Moment: TypeAlias = int | list[Json]

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_HOURS = {"d": 24, "w": 7 * 24, "y": 365 * 24}
_LAYOUTS = {
    "ANSIC": "Mon Jan _2 15:04:05 2006",
    "UnixDate": "Mon Jan _2 15:04:05 MST 2006",
    "RubyDate": "Mon Jan 02 15:04:05 -0700 2006",
    "RFC822": "02 Jan 06 15:04 MST",
    "RFC822Z": "02 Jan 06 15:04 -0700",
    "RFC850": "Monday, 02-Jan-06 15:04:05 MST",
    "RFC1123": "Mon, 02 Jan 2006 15:04:05 MST",
    "RFC1123Z": "Mon, 02 Jan 2006 15:04:05 -0700",
    "RFC3339": RFC3339,
    "RFC3339Nano": "2006-01-02T15:04:05.999999999Z07:00",
}


def _local(moment: Moment) -> datetime:
    parts: list[Json] = [moment, ""] if isinstance(moment, int) else [*moment, ""]
    nanoseconds, zone = parts[:2]
    if nanoseconds.__class__ is not int or not -(2**63) <= nanoseconds < 2**63:
        raise ValueError
    try:
        place = UTC if zone in ("", "UTC", "Local") else ZoneInfo(zone)
    except (ZoneInfoNotFoundError, OSError):
        raise ValueError from None
    return (EPOCH + timedelta(microseconds=nanoseconds // 1000)).astimezone(place)


def _nanoseconds(instant: Instant) -> Json:
    total = instant.nanoseconds()
    return total if -(2**63) <= total < 2**63 else UNDEFINED


def _now(context: Context) -> int:
    return int(context.now * SECOND)


def _parse(layout: str, text: str) -> Json:
    return _nanoseconds(parse_time(_LAYOUTS.get(layout, layout), text))


def _parse_rfc3339(text: str) -> Json:
    return _parse(RFC3339, text)


def _parse_duration(text: str) -> Json:
    """OPA adds days, weeks and years to Go's units."""
    in_hours = re.sub(
        r"(?<![0-9.])([0-9]*\.?[0-9]+)([dwy])",
        lambda found: f"{Decimal(found[1]) * _HOURS[found[2]]:f}h",
        text,
    )
    nanoseconds = parse_duration(in_hours)
    return UNDEFINED if nanoseconds is None else nanoseconds


def _date(moment: Moment) -> list[int]:
    return list(_local(moment).timetuple()[:3])


def _clock(moment: Moment) -> list[int]:
    return list(_local(moment).timetuple()[3:6])


def _weekday(moment: Moment) -> str:
    return _WEEKDAYS[_local(moment).weekday()]


def _add_date(nanoseconds: int, years: int, months: int, days: int) -> Json:
    """As in Go, a day past the end of the month runs into the next."""
    time = _local(nanoseconds)
    year, month = divmod((time.year + years) * 12 + time.month - 1 + months, 12)
    later = time.replace(year, month + 1, 1) + timedelta(time.day - 1 + days)
    return _nanoseconds(Instant(later, nanoseconds % 1000))


def _difference(first: Moment, second: Moment) -> list[int]:
    """Years, months, days, hours, minutes and seconds."""
    one = _local(first)
    early, late = sorted((one, _local(second).astimezone(one.tzinfo)))
    parts = [
        after - before for before, after in zip(early.timetuple()[:6], late.timetuple()[:6], strict=True)
    ]
    sizes = (0, 12, calendar.monthrange(early.year, early.month)[1], 24, 60, 60)
    for place in range(5, 0, -1):
        if parts[place] < 0:
            parts[place] += sizes[place]
            parts[place - 1] -= 1
    return parts


def _format(moment: Moment) -> str:
    parts: list[Json] = [moment] if isinstance(moment, int) else moment
    layout = str(parts[2]) if len(parts) > 2 and parts[2] != "" else "RFC3339Nano"
    return format_time(_LAYOUTS.get(layout, layout), _local(moment), parts[0] % SECOND)


FUNCTIONS: Table = {
    "time.now_ns": _now,
    "time.parse_ns": _parse,
    "time.parse_rfc3339_ns": _parse_rfc3339,
    "time.parse_duration_ns": _parse_duration,
    "time.date": _date,
    "time.clock": _clock,
    "time.weekday": _weekday,
    "time.add_date": _add_date,
    "time.diff": _difference,
    "time.format": _format,
}
