"""Schedules in the cron syntax of Kubernetes and Kyverno."""

import re
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from ostiary.model.duration import SECOND, parse_duration

_NAMED = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}


def next_run(schedule: str, after: float) -> float:
    """Return the first time later than `after`, in seconds since the epoch.

    Raises ValueError, with the cause, for a schedule that is not valid.
    """
    from cronsim import CronSim, CronSimError

    zone, text = _split_zone(schedule.strip())
    if text.startswith("@every "):
        interval = parse_duration(text.removeprefix("@every ").strip())
        if interval is None:
            raise ValueError("@every needs a duration, such as 90m")
        return after + max(1, interval // SECOND)
    fields = _NAMED.get(text, text).replace("?", "*").split()
    if len(fields) != 5:
        raise ValueError("a cron schedule has five fields: minute, hour, day of month, month, day of week")
    # Either day field suffices when both narrow the days. To Go's parsers `*/2` does; to cronsim it does not.
    for place, every_day in ((2, "1-31"), (4, "0-6")):
        fields[place] = re.sub(r"^\*(?=/(?!0*1$))", every_day, fields[place])
    try:
        return next(CronSim(" ".join(fields), datetime.fromtimestamp(after, zone))).timestamp()
    except CronSimError as error:
        raise ValueError(str(error).lower()) from None
    except StopIteration:
        raise ValueError("this schedule never comes round") from None


def schedule_problem(schedule: str) -> str:
    """Say what is wrong with a schedule, or return an empty string."""
    try:
        next_run(schedule, 0)
    except ValueError as error:
        return str(error)
    return ""


def _split_zone(schedule: str) -> tuple[tzinfo, str]:
    if not schedule.startswith(("TZ=", "CRON_TZ=")):
        return UTC, schedule
    name, _, rest = schedule.partition("=")[2].partition(" ")
    try:
        return ZoneInfo(name), rest.strip()
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f'unknown time zone "{name}"') from None
