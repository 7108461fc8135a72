"""Finds a Secret's values in a text: whole, encoded, escaped or in pieces."""

import base64
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from typing import TypeAlias
from urllib.parse import quote, quote_plus

import orjson

from ostiary.model.errors import BEFORE_SITE
from ostiary.model.url_credentials import MARK
from ostiary.model.values import Json, dig

Span: TypeAlias = tuple[int, int]

MAX_TEXT_LENGTH = 16 * 1024
_RUN = 8  # So many characters in common are no accident.
_SHORTEST_WORD = 4
_LONGEST_ESCAPED = 4096  # A longer value is still found by its runs.
_PLAIN_SEARCH_BYTES = 20_000_000
_NEEDLES_AT_ONCE = 1000
_WORD = re.compile(r"[^\W_]+")
# Where an error puts a short value: in quotes, or at the end of a line or of its own words.
_QUOTED = re.compile(
    r"""(?m)(?="([^"]{1,7})")|(?='([^']{1,7})')|(?:: |[ /])(?=(.{1,7})""" f"(?:$|{BEFORE_SITE}))"
)
_ONLY_WORDS = bytes(code if bytes([code]).isalnum() else ord(" ") for code in range(256))
_OWN_WORDS = "validation error: validation failure: rule failed at path true false null"
_AS_GO_WRITES = str.maketrans({"<": "\\u003c", ">": "\\u003e", "&": "\\u0026"})


def text_of(value: Json) -> str:
    """Every key and string in a value, one to a line."""
    lines, pending = [], [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            pending += [*item, *item.values()]
        elif isinstance(item, list):
            pending += item
        elif isinstance(item, str):
            lines.append(item)
    return "\n".join(lines)


def values_of(secret: Json) -> Iterator[str]:
    """A Secret's values, with those of the copies that tools such as kubectl keep in its annotations."""
    copies = [secret]
    for annotation in _strings(dig(secret, "metadata", "annotations")):
        with suppress(ValueError):
            copies.append(orjson.loads(annotation))
    for copy in copies:
        yield from _strings(dig(copy, "stringData"))
        yield from with_decoded(_strings(dig(copy, "data")))


def with_decoded(texts: Iterable[str]) -> Iterator[str]:
    for text in texts:
        yield text
        with suppress(ValueError):
            yield base64.b64decode(text).decode(errors="replace")


class SecretValues:
    """`public` is never hidden: a gap in a policy's own sentence would tell what the value is.

    What `sent` holds is hidden only if it is a whole value. Or else whoever sent it could learn a value
    a character at a time, from which of their guesses come back hidden.
    """

    def __init__(self, values: Iterable[str], public: str = "", sent: Json = None) -> None:
        self._spellings = {_fold(each) for value in set(values) for each in _spellings(value) if each}
        self._all = "\0".join(["", *self._spellings, ""])
        self._public, self._sent = _fold(f"{public}\n{_OWN_WORDS}"), sent

    @cached_property
    def _harmless(self) -> str:
        return f"{self._public}\n{_fold(text_of(self._sent))}"

    def hide(self, text: str, *, quoting: bool = False) -> str:
        """`quoting` says that the text is an error's, in which a quoted piece counts however short it is."""
        if not self._spellings or text == MARK:
            return text
        text = text if len(text) <= MAX_TEXT_LENGTH else text[:MAX_TEXT_LENGTH] + "..."
        folded, hidden = _fold(text), bytearray(len(text))
        for start, end in (*self._whole(folded), *self._runs(folded), *self._pieces(folded, quoting)):
            hidden[start:end] = b"\1" * (end - start)
        parts = groupby(zip(hidden, text, strict=True), key=itemgetter(0))
        return "".join(MARK if gone else "".join(map(itemgetter(1), part)) for gone, part in parts)

    def _whole(self, text: str) -> Iterator[Span]:
        for value in self._spellings:
            if value in text and not any(_places(value, self._public)):
                yield from _places(value, text)

    def _runs(self, text: str) -> Iterator[Span]:
        runs = [text[at : at + _RUN] for at in range(len(text) - _RUN + 1)]
        secret = _found_runs(set(runs), self._all)
        secret -= _found_runs(secret, self._harmless) if secret else set()
        return ((at, at + _RUN) for at, run in enumerate(runs) if run in secret)

    def _pieces(self, text: str, quoting: bool) -> Iterator[Span]:
        """Those too short to be runs."""
        words = [each.span() for each in _WORD.finditer(text) if _SHORTEST_WORD <= len(each[0]) < _RUN]
        quoted = [each.span(each.lastindex or 0) for each in _QUOTED.finditer(text)] if quoting else []
        # A short word occurs inside a long value by chance, but not at its ends or as one of its words.
        short = {text[start:end] for start, end in words}
        secret = _found_words(short, self._all) | (short & self._ends)
        secret |= _found({text[start:end] for start, end in quoted}, self._all)
        secret -= _found_words(secret, self._harmless) if secret else set()
        return ((start, end) for start, end in words + quoted if text[start:end] in secret)

    @cached_property
    def _ends(self) -> set[str]:
        sizes = range(_SHORTEST_WORD, _RUN)
        return {end for value in self._spellings for size in sizes for end in (value[:size], value[-size:])}


def _strings(mapping: Json) -> list[str]:
    """Not through `mapping.values`, which a replay watches to learn what the policy itself read."""
    values = dict.values(mapping) if isinstance(mapping, dict) else ()
    return [each for each in values if isinstance(each, str) and each != MARK]


def _fold(text: str) -> str:
    """Lower only ASCII, which keeps every position."""
    return text.encode(errors="replace").lower().decode()


def _spellings(value: str) -> Iterator[str]:
    plain = value.strip()
    yield plain
    if len(value) > _LONGEST_ESCAPED:
        return
    yield base64.b64encode(value.encode(errors="replace")).decode()
    if not (content := plain.encode(errors="replace")).isalnum():
        escaped = orjson.dumps(content.decode()).decode()[1:-1]
        yield from (escaped, escaped.translate(_AS_GO_WRITES), repr(plain)[1:-1])
        yield from (quote(content), quote_plus(content))


def _places(piece: str, text: str) -> Iterator[Span]:
    """Where a piece occurs. A short one must not be part of a longer word."""
    at = text.find(piece)
    while at >= 0:
        end = at + len(piece)
        if len(piece) >= _RUN or not (text[at - 1 : at].isalnum() or text[end : end + 1].isalnum()):
            yield at, end
        at = text.find(piece, end)


def _found_runs(runs: set[str], text: str) -> set[str]:
    """As `_found`. Thousands of runs would take many passes, so each run of the text is looked up instead."""
    if len(runs) <= _NEEDLES_AT_ONCE:
        return _found(runs, text)
    numbers = {run: int.from_bytes(_narrowed(run), sys.byteorder) for run in runs}
    missing, content = set(numbers.values()), memoryview(_narrowed(text))
    for shift in range(_RUN):
        shifted = content[shift:]
        missing.difference_update(shifted[: len(shifted) // _RUN * _RUN].cast("Q"))
    return {run for run, number in numbers.items() if number not in missing}


def _narrowed(text: str) -> bytes:
    """One byte for each character, so that a run is a 64-bit number."""
    return text.encode("utf-32-le")[::4]


def _found_words(pieces: set[str], text: str) -> set[str]:
    """Those that occur in a text, other than as part of a longer word."""
    if not pieces:
        return set()
    spaced = {piece: _spaced(piece) for piece in pieces}
    standing = _found(set(spaced.values()), _spaced(text))
    # Spacing makes all other signs alike, so a piece that holds one is looked for as it is too.
    signed = {piece for piece in pieces if spaced[piece] in standing and " " in spaced[piece][1:-1]}
    return {piece for piece in pieces - signed if spaced[piece] in standing} | _found(signed, text)


def _spaced(text: str) -> str:
    return f" {text.encode().translate(_ONLY_WORDS).decode()} "


def _found(needles: set[str], text: str) -> set[str]:
    """Those that occur in a text. A list of Secrets has megabytes, which RE2 reads once for many needles."""
    if len(needles) * len(text) <= _PLAIN_SEARCH_BYTES:
        return {needle for needle in needles if needle in text}
    import re2

    listed, found, content = list(needles), set[str](), text.encode(errors="replace")
    for start in range(0, len(listed), _NEEDLES_AT_ONCE):
        search = re2.Set.SearchSet()
        for needle in listed[start : start + _NEEDLES_AT_ONCE]:
            search.Add(re2.escape(needle.encode(errors="replace")))
        search.Compile()
        found.update(listed[start + index] for index in search.Match(content) or ())
    return found
