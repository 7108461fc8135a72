"""Writes times by Go's layouts, which show how 2006-01-02T15:04:05-07:00 would be written."""

import re
from datetime import datetime

_NAMED = {"January": "%B", "Jan": "%b", "Monday": "%A", "Mon": "%a", "MST": "%Z", "PM": "%p"}
_PADDED = {
    "2006": "%Y",
    "002": "%j",
    "01": "%m",
    "02": "%d",
    "03": "%I",
    "04": "%M",
    "05": "%S",
    "06": "%y",
    "15": "%H",
}
_BARE = {"1": "%m", "2": "%d", "3": "%I", "4": "%M", "5": "%S"}
_ELEMENT = re.compile(
    r"[.,](?:0+|9+)(?![0-9])|[Z-]07(?::00:00|0000|:00|00)?|pm|_2(?!006)|"
    + "|".join((*_NAMED, *_PADDED, *_BARE))
)


def format_time(layout: str, time: datetime, nanoseconds: int) -> str:
    """`nanoseconds` is the fraction of the second, which a datetime holds less exactly."""

    def write(found: re.Match[str]) -> str:
        element = found[0]
        if element[0] in ".,":
            fraction = element[0] + f"{nanoseconds:09}"[: len(element) - 1]
            return fraction if element[1] == "0" else fraction.rstrip("0").rstrip(".,")
        if element[0] in "Z-":
            offset = time.strftime("%z").ljust(7, "0")
            if element[0] == "Z" and not time.utcoffset():
                return "Z"
            pairs = (offset[1:3], offset[3:5], offset[5:])[: len(element.replace(":", "")) // 2]
            return offset[0] + (":" if ":" in element else "").join(pairs)
        if element in _BARE:
            return str(int(time.strftime(_BARE[element])))
        if element in ("pm", "_2"):
            return time.strftime("%p").lower() if element == "pm" else f"{time.day:2}"
        return time.strftime((_NAMED | _PADDED)[element])

    return _ELEMENT.sub(write, layout)
