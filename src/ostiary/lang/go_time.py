"""Reads and writes times by Go's layouts, which show how 2006-01-02T15:04:05-07:00 would be written."""

import re
from datetime import UTC, datetime, timedelta, timezone
from functools import lru_cache
from typing import NamedTuple

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
RFC3339 = "2006-01-02T15:04:05Z07:00"

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_DAYS = "monday tuesday wednesday thursday friday saturday sunday".split()  # noqa: SIM905
_FRACTION = "(?:[.,]([0-9]++))?+"
_FRACTIONS = (".0", ".9", ",0", ",9")
_OFFSETS = {"07:00:00": "dd:dd:dd", "070000": "dddddd", "07:00": "dd:dd", "0700": "dddd", "07": "dd"}
_NUMBERED = {"month": "%m", "day": "%d", "hour of 12": "%I", "minute": "%M", "second": "%S"}

# By element, longest first: what it stands for, the text that it reads, and how strftime writes it.
_ELEMENTS = {
    "January": ("month name", f"(?i:{'|'.join(_MONTHS)})", "%B"),
    "Jan": ("month name", f"(?i:{'|'.join(name[:3] for name in _MONTHS)})", "%b"),
    "Monday": ("weekday", f"(?i:{'|'.join(_DAYS)})", "%A"),
    "Mon": ("weekday", f"(?i:{'|'.join(name[:3] for name in _DAYS)})", "%a"),
    "MST": ("zone name", "[A-Z]{3,5}+|[-+][0-9]{2,4}+", "%Z"),
    **{
        mark + form: ("offset", utc + "[-+]" + shape.replace("d", "[0-9]"), "%z")
        for mark, utc in (("Z", "Z|"), ("-", ""))
        for form, shape in _OFFSETS.items()
    },
    "2006": ("year", "[0-9]{4}", "%Y"),
    "002": ("day of year", "[0-9]{3}", "%j"),
    "__2": ("day of year", " {0,2}+[0-9]{1,3}+", "%j"),
    "_2": ("day", " ?+[0-9]{1,2}+", "%d"),
    "15": ("hour", "[0-9]{1,2}+", "%H"),
    "06": ("short year", "[0-9]{2}", "%y"),
    "PM": ("half", "AM|PM", "%p"),
    "pm": ("half", "am|pm", "%p"),
    **{
        zero + str(number): (unit, digits, directive)
        for zero, digits in (("0", "[0-9]{2}"), ("", "[0-9]{1,2}+"))
        for number, (unit, directive) in enumerate(_NUMBERED.items(), 1)
    },
}
_ELEMENT = re.compile(r"([.,](?:0+|9+)(?![0-9])|(?!_2006)(?:" + "|".join(_ELEMENTS) + "))")
_MAX_LAYOUT_LENGTH = 200


class Instant(NamedTuple):
    time: datetime
    finer: int = 0  # the nanoseconds beyond a datetime's microseconds

    def nanoseconds(self) -> int:
        """Since the epoch."""
        return (self.time - EPOCH) // timedelta(microseconds=1) * 1000 + self.finer

    def plus(self, nanoseconds: int) -> "Instant":
        microseconds, finer = divmod(self.finer + nanoseconds, 1000)
        return Instant(self.time + timedelta(microseconds=microseconds), finer)


def parse_time(layout: str, text: str) -> Instant:
    """Parse as `time.Parse` does. Raises ValueError."""
    if len(layout) > _MAX_LAYOUT_LENGTH:
        raise ValueError("the time layout is too long")
    shape, meanings = _compile(layout)
    found = shape.fullmatch(text)
    if found is None:
        raise ValueError(f'cannot parse "{text}" as "{layout}"')
    parts = {meaning: part for meaning, part in zip(meanings, found.groups(), strict=True) if part}
    year, month, hour = int(parts.get("year", 1)), int(parts.get("month", 1)), int(parts.get("hour", 0))
    if "short year" in parts:
        year = 1969 + (int(parts["short year"]) - 69) % 100
    if "month name" in parts:
        month = [name[:3] for name in _MONTHS].index(parts["month name"][:3].lower()) + 1
    if "hour of 12" in parts and (hour := int(parts["hour of 12"])) > 12:
        raise ValueError(f'the hour in "{text}" is out of range')
    if "half" in parts and hour <= 12:
        hour = hour % 12 + 12 * (parts["half"].upper() == "PM")
    clock = hour, int(parts.get("minute", 0)), int(parts.get("second", 0))
    microseconds, finer = divmod(int(parts.get("fraction", "").ljust(9, "0")[:9]), 1000)
    zone = _zone(parts.get("offset", "Z"))
    try:
        time = datetime(year, month, int(parts.get("day", 1)), *clock, microseconds, zone)
    except ValueError:  # Python's own wording changes with its version.
        raise ValueError(f'a part of "{text}" is out of range') from None
    if day := parts.get("day of year"):
        time = time.replace(month=1, day=1) + timedelta(int(day) - 1)
        if time.year != year:
            raise ValueError(f'the day of the year in "{text}" is out of range')
    return Instant(time, finer)


def format_time(layout: str, time: datetime, nanoseconds: int) -> str:
    """`nanoseconds` is the fraction of the second, which a datetime holds less exactly."""

    def write(found: re.Match[str]) -> str:
        element = found[0]
        if element not in _ELEMENTS:
            fraction = element[0] + f"{nanoseconds:09}"[: len(element) - 1]
            return fraction if element[1] == "0" else fraction.rstrip("0").rstrip(".,")
        meaning, _, directive = _ELEMENTS[element]
        text = time.strftime(directive)
        if meaning == "offset":
            if element[0] == "Z" and not time.utcoffset():
                return "Z"
            pairs = (text[1:3], text[3:5], text[5:] or "00")[: len(element.replace(":", "")) // 2]
            return text[0] + (":" if ":" in element else "").join(pairs)
        if len(element) == 1 or element[0] == "_":  # padded with spaces, or not at all
            return str(int(text)).rjust(len(element))
        return text.lower() if element == "pm" else text

    return _ELEMENT.sub(write, layout)


def format_rfc3339(time: datetime) -> str:
    return time.isoformat(timespec="seconds").replace("+00:00", "Z")


@lru_cache(maxsize=64)
def _compile(layout: str) -> tuple[re.Pattern[str], list[str]]:
    shape, meanings = "", []
    pieces = _ELEMENT.split(layout)
    for position, piece in enumerate(pieces):
        if position % 2 == 0:
            shape += " ++".join(map(re.escape, re.split(" +", piece)))
        elif piece in _ELEMENTS:
            meaning, reads, _ = _ELEMENTS[piece]
            shape += f"({reads})"
            meanings.append(meaning)
            # Seconds may have a fraction though the layout shows none.
            if meaning == "second" and not "".join(pieces[position + 1 : position + 3]).startswith(
                _FRACTIONS
            ):
                shape += _FRACTION
                meanings.append("fraction")
        else:
            shape += _FRACTION if piece[1] == "9" else f"[.,]([0-9]{{{len(piece) - 1}}})"
            meanings.append("fraction")
    return re.compile(shape, re.ASCII), meanings


def _zone(offset: str) -> timezone:
    """A zone's abbreviation carries no offset: Go, too, reads an unknown one as UTC."""
    digits = offset[1:].replace(":", "").ljust(6, "0")
    size = timedelta(hours=int(digits[:2]), minutes=int(digits[2:4]), seconds=int(digits[4:]))
    return timezone(-size if offset.startswith("-") else size)
