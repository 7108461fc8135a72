"""Breaks a long CEL expression into indented lines."""

import re
import textwrap
from collections.abc import Iterator

_WIDTH = 96
_TOKEN = re.compile(r"'(?:\\.|[^'\\])*'|[(\[{]|[)\]}]| \? | : | \|\| | && | \+ |, ")
_WORD = re.compile(r" *'[^'\s]*',?")
_KEY = re.compile(r"\??'[^']*'")
_OPERATORS = ((" ? ", " : "), (" || ",), (" && ",), (" + ",))


def lay_out(text: str) -> str:
    return "\n".join(_lines(text, ""))


def _marks(text: str) -> Iterator[re.Match[str]]:
    """The operators and commas outside all brackets, and the outermost brackets."""
    depth = 0
    for found in _TOKEN.finditer(text):
        depth -= found[0] in ")]}"
        if depth == 0 and not found[0].startswith("'"):
            yield found
        depth += found[0] in "([{"


def _lines(text: str, indent: str) -> list[str]:
    if len(indent + text) <= _WIDTH:
        return [indent + text]
    marks = list(_marks(text))
    for signs in _OPERATORS:
        if cuts := [mark for mark in marks if mark[0] in signs]:
            return _split_at(cuts, text, indent)
    brackets = [mark.start() for mark in marks if mark[0] in "([{)]}"]
    pairs = zip(brackets[::2], brackets[1::2], strict=True)
    groups = [(start, end) for start, end in pairs if not _KEY.fullmatch(text, start + 1, end)]
    start, end = max(groups, key=lambda group: group[1] - group[0], default=(0, 0))
    if end - start < 24:
        return [indent + text]
    head, body = text[: start + 1], text[start + 1 : end]
    if names := re.match(r"(?:\w+, ){1,2}", body) if head.endswith("(") else None:  # a macro's variables
        head, body = head + names[0].rstrip(), body[names.end() :]
    inner = _items(body, indent + "  ")
    closing = _lines_of_tail(text[end:], indent)
    return [indent + head, *inner, *closing]


def _lines_of_tail(tail: str, indent: str) -> list[str]:
    """What follows a closing bracket may be long too."""
    first, *rest = _lines("_" + tail[1:], indent)
    return [indent + tail[0] + first.removeprefix(indent + "_"), *rest]


def _items(body: str, indent: str) -> list[str]:
    commas = [mark for mark in _marks(body) if mark[0] == ", "]
    if not commas or len(indent + body) <= _WIDTH:
        return _lines(body, indent)
    lines = _split_at(commas, body, indent)
    if not all(_WORD.fullmatch(line) for line in lines):
        return lines
    return textwrap.wrap(
        body,
        _WIDTH,
        initial_indent=indent,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _split_at(cuts: list[re.Match[str]], text: str, indent: str) -> list[str]:
    lines, start = [], 0
    for cut in cuts:
        *before, last = _lines(text[start : cut.start()], indent)
        lines += [*before, last + cut[0].rstrip()]
        start = cut.end()
    return lines + _lines(text[start:], indent)
