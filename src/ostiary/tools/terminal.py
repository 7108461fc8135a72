"""Tables, diffs and colour for people at a terminal."""

import os
import sys
from collections.abc import Sequence
from textwrap import indent

from ostiary.model.values import Json

_CODES = {
    **dict.fromkeys(("Pass", "pass"), "1;32"),
    **dict.fromkeys(("Fail", "fail", "Error", "error"), "1;31"),
    **dict.fromkeys(("Warn", "warn", "Skip", "skip"), "1;33"),
}


def warn(message: str) -> None:
    print(f"Warning: {message}", file=sys.stderr)


def wants_colour(removed: bool) -> bool:
    return not removed and sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def coloured(text: str, colour: bool) -> str:
    """Colour a status word."""
    code = _CODES.get(text.strip()) if colour else None
    return f"\x1b[{code}m{text}\x1b[0m" if code else text


def one_line(text: str) -> str:
    """Fold text, and keep an object's control characters from reaching the terminal."""
    return "".join(char if char.isprintable() else "\ufffd" for char in " ".join(text.split()))


def table(headers: Sequence[str], rows: Sequence[Sequence[str]], colour: bool = False) -> str:
    cells = [[one_line(cell) for cell in row] for row in (headers, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    rule = "│" + "│".join("─" * (width + 2) for width in widths) + "│"
    lines = [
        "│ "
        + " │ ".join(coloured(cell.ljust(width), colour) for cell, width in zip(row, widths, strict=True))
        + " │"
        for row in cells
    ]
    return "\n".join((rule, lines[0], rule, *lines[1:], rule))


def object_diff(old: Json, new: Json, old_name: str, new_name: str) -> str:
    """A unified diff of two objects as YAML, in which the order of keys plays no part."""
    from difflib import unified_diff

    from ostiary.documents.yaml_writer import dump_yaml

    sides = [dump_yaml(_sorted(side)).splitlines() for side in (old, new)]
    return "\n".join(unified_diff(sides[0], sides[1], old_name, new_name, lineterm=""))


def indented(text: str, depth: int) -> str:
    return indent(text, "  " * depth)


def _sorted(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _sorted(value[key]) for key in sorted(value)}
    return [_sorted(item) for item in value] if isinstance(value, list) else value
