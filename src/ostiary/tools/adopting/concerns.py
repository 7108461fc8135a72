"""What an operator should know before the switch."""

from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum

from msgspec import Struct

from ostiary.model import wildcard
from ostiary.tools.terminal import one_line


class Gravity(StrEnum):
    BLOCKS = "Must be mended"
    OPEN = "To mend, or to accept with --accept"
    NOTE = "Notes"


class Concern(Struct, frozen=True):
    """`id` is a topic and a subject, as in `differs:ClusterPolicy/quota`. Several may share one."""

    id: str
    text: str
    gravity: Gravity = Gravity.OPEN


def note(text: str) -> Concern:
    return Concern("", text, Gravity.NOTE)


def unaccepted(concerns: Iterable[Concern], accepted: Sequence[str]) -> list[Concern]:
    """Those that stand in the way of a take-over."""
    return [
        each
        for each in concerns
        if each.gravity is Gravity.BLOCKS
        or (each.gravity is Gravity.OPEN and not any(wildcard.matches(given, each.id) for given in accepted))
    ]


def listing(concerns: Sequence[Concern], accepted: Sequence[str] = ()) -> Iterator[str]:
    standing = set(unaccepted(concerns, accepted))
    sections: dict[str, dict[str, list[str]]] = {title: {} for title in (*Gravity, "Accepted")}
    for each in dict.fromkeys(concerns):
        title = each.gravity if each in standing or each.gravity is Gravity.NOTE else "Accepted"
        sections[title].setdefault(each.id, []).append(one_line(each.text))
    for heading, texts_by_id in sections.items():
        yield from [f"\n{heading}"] if texts_by_id else ()
        for name, texts in texts_by_id.items():
            yield from [f"  {one_line(name)}"] if name else ()
            yield from (f"{'    ' if name else '  '}{text}" for text in texts)
