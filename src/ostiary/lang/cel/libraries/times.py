"""Timestamps and durations."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from ostiary.lang.cel.declarations import Library
from ostiary.lang.cel.libraries.conversions import cannot_convert
from ostiary.lang.cel.libraries.operators import toward_zero
from ostiary.lang.cel.values import EPOCH, Duration, Timestamp
from ostiary.model.duration import SECOND, parse_duration
from ostiary.model.errors import EvalError

LIBRARY = Library()

_RFC_3339 = re.compile(
    r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:[.,](\d+))?(?:Z|([-+])([01]\d|2[0-3]):([0-5]\d))", re.ASCII
)
_OFFSET = re.compile(r"([-+]?)([01]?\d|2[0-3]):([0-5]?\d)", re.ASCII)
_CALENDAR_CYCLE = timedelta(days=146_097)  # 400 years, after which dates and weekdays repeat
_MILLISECOND = 10**6


def parse_timestamp(text: str) -> Timestamp | None:
    """Parse RFC 3339, or give None when the text is not in that form."""
    found = _RFC_3339.fullmatch(text)
    if found is None:
        return None
    try:
        since_epoch = datetime.fromisoformat(found[1]) - EPOCH - _offset(*found.groups("0")[2:])
    except ValueError:
        return None
    return Timestamp(since_epoch // timedelta(seconds=1) * SECOND + int((found[2] or "")[:9].ljust(9, "0")))


def _offset(sign: str, hours: str, minutes: str) -> timedelta:
    return timedelta(hours=int(hours), minutes=int(minutes)) * (-1 if sign == "-" else 1)


def _timestamp_from(text: str) -> Timestamp:
    parsed = parse_timestamp(text)
    if parsed is None:
        raise cannot_convert(Timestamp.cel_name)
    return parsed


def _duration_from(text: str) -> Duration:
    nanos = parse_duration(text)
    if nanos is None:
        raise cannot_convert(Duration.cel_name)
    return Duration(nanos)


@LIBRARY.function("timestamp", literal=(0, _timestamp_from))
def to_timestamp(value: str | int | Timestamp) -> Timestamp:
    if isinstance(value, str):
        return _timestamp_from(value)
    return Timestamp(value * SECOND) if isinstance(value, int) else value


@LIBRARY.function("duration", literal=(0, _duration_from))
def to_duration(value: str | Duration) -> Duration:
    return _duration_from(value) if isinstance(value, str) else value


def _in_zone(moment: datetime, zone: str) -> datetime:
    if zone in ("", "UTC"):
        return moment
    if found := _OFFSET.fullmatch(zone):
        return moment + _offset(*found.groups())
    from zoneinfo import ZoneInfo

    try:
        return moment.replace(tzinfo=UTC).astimezone(ZoneInfo(zone))
    except (KeyError, ValueError, OSError):
        raise EvalError(f"unknown time zone {zone}") from None


def _declare_calendar_field(name: str, read: Callable[[datetime], int]) -> None:
    @LIBRARY.method(name)
    def field(time: Timestamp, zone: str = "") -> int:
        # Move away from the ends of Python's calendar, which a zone's offset could cross.
        moment = time.in_utc()
        cycles = 1 if moment.year == 1 else -1 if moment.year == 9999 else 0
        value = read(_in_zone(moment + cycles * _CALENDAR_CYCLE, zone))
        return value - 400 * cycles if name == "getFullYear" else value


def _declare_length(name: str, unit: int) -> None:
    @LIBRARY.method(name)
    def length(span: Duration) -> int:
        return toward_zero(span.nanos, unit)


@LIBRARY.method("getMilliseconds")
def milliseconds(time: Timestamp, zone: str = "") -> int:
    _in_zone(EPOCH, zone)  # no zone changes the answer, but an unknown one is an error
    return time.nanos % SECOND // _MILLISECOND


_declare_calendar_field("getFullYear", lambda moment: moment.year)
_declare_calendar_field("getMonth", lambda moment: moment.month - 1)
_declare_calendar_field("getDate", lambda moment: moment.day)
_declare_calendar_field("getDayOfMonth", lambda moment: moment.day - 1)
_declare_calendar_field("getDayOfWeek", lambda moment: moment.isoweekday() % 7)
_declare_calendar_field("getDayOfYear", lambda moment: moment.timetuple().tm_yday - 1)
_declare_calendar_field("getHours", lambda moment: moment.hour)
_declare_calendar_field("getMinutes", lambda moment: moment.minute)
_declare_calendar_field("getSeconds", lambda moment: moment.second)
_declare_length("getHours", 3600 * SECOND)
_declare_length("getMinutes", 60 * SECOND)
_declare_length("getSeconds", SECOND)
_declare_length("getMilliseconds", _MILLISECOND)
