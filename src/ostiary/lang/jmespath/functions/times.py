"""Kyverno's functions on times, which are written as in RFC 3339. The present is in UTC."""

from collections.abc import Callable
from datetime import UTC, datetime

from ostiary.lang.go_time import RFC3339, Instant, format_rfc3339, parse_time
from ostiary.lang.jmespath.functions.signature import STRING, Function, misuse
from ostiary.lang.scope import Context
from ostiary.model.duration import format_duration, parse_duration
from ostiary.model.values import Json

_YEAR_ONE = Instant(datetime.min.replace(tzinfo=UTC)).nanoseconds()  # from which Go truncates


def _time(text: str) -> Instant:
    return parse_time(RFC3339, text)


def _duration(text: str) -> int:
    nanoseconds = parse_duration(text)
    if nanoseconds is None:
        raise ValueError(f'invalid duration "{text}"')
    return nanoseconds


def _between(start: Instant, end: Instant) -> str:
    return format_duration(max(-(2**63), min(end.nanoseconds() - start.nanoseconds(), 2**63 - 1)))


def _present(context: Context) -> Instant:
    return Instant(datetime.fromtimestamp(context.now, UTC))


def _now(context: Context) -> str:
    return format_rfc3339(_present(context).time)


def _since(context: Context, layout: str, start: str, end: str) -> str:
    layout = layout or RFC3339
    return _between(parse_time(layout, start), parse_time(layout, end) if end else _present(context))


def _parse(layout: str, text: str) -> str:
    in_epoch_seconds = layout.isascii() and layout.isdigit() and not layout.startswith("2006")
    return format_rfc3339(
        datetime.fromtimestamp(int(text), UTC) if in_epoch_seconds else parse_time(layout, text).time
    )


def _to_cron(text: str) -> str:
    time = _time(text).time
    return f"{time.minute} {time.hour} {time.day} {time.month} {time.isoweekday() % 7}"


def _truncate(text: str, duration: str) -> str:
    instant, step = _time(text), _duration(duration)
    excess = (instant.nanoseconds() - _YEAR_ONE) % step if step > 0 else 0
    return format_rfc3339(instant.plus(-excess).time)


def _is_between(*texts: str) -> bool:
    time, start, end = map(_time, texts)  # All three are read, so that a malformed one is always an error.
    return start < time < end


def _function(name: str, run: Callable[..., Json], arguments: int, contextual: bool = False) -> Function:
    def guarded(*values: Json) -> Json:
        try:
            return run(*values)
        except (ValueError, OverflowError, OSError) as error:
            raise misuse(name, error) from None

    return Function(name, guarded, (STRING,) * arguments, contextual)


FUNCTIONS = (
    _function("time_now", _now, 0, contextual=True),
    _function("time_now_utc", _now, 0, contextual=True),
    _function("time_since", _since, 3, contextual=True),
    _function("time_parse", _parse, 2),
    _function("time_to_cron", _to_cron, 1),
    _function("time_truncate", _truncate, 2),
    _function(
        "time_add", lambda time, duration: format_rfc3339(_time(time).plus(_duration(duration)).time), 2
    ),
    _function("time_utc", lambda time: format_rfc3339(_time(time).time.astimezone(UTC)), 1),
    _function("time_diff", lambda start, end: _between(_time(start), _time(end)), 2),
    _function("time_before", lambda first, second: _time(first) < _time(second), 2),
    _function("time_after", lambda first, second: _time(first) > _time(second), 2),
    _function("time_between", _is_between, 3),
)
