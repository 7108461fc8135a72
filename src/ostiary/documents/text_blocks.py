"""Reads a file's text a block at a time, and cuts such blocks into pieces."""

import codecs
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from ostiary.model.errors import InputError, MissingInput, Origin

BLOCK_SIZE = 128 * 1024


def read_blocks(path: str | Path, most_bytes: int) -> Iterator[str]:
    """Read a file, or standard input for `-`, in UTF-8, UTF-16 or UTF-32.

    A block ends with a line, unless that line is longer than a block or is the last.
    """
    decoder, line, rest = None, 1, ""
    try:
        for data in _read_bytes(str(path), most_bytes):
            decoder = decoder or codecs.getincrementaldecoder(json.detect_encoding(data))()
            text = rest + decoder.decode(data, final=not data)
            line += data.count(b"\n")
            end = text.rfind("\n") + 1
            if not data or len(text) - end > BLOCK_SIZE:
                end = len(text)
            if end:
                yield text[:end]
            rest = text[end:]
    except UnicodeDecodeError as error:
        line += error.object.count(b"\n", 0, error.start)
        raise InputError("is not UTF-8 or UTF-16; save it as UTF-8", Origin(str(path), line)) from None


def cut(blocks: Iterable[str], boundary: re.Pattern[str]) -> Iterator[Iterator[str]]:
    """Yield the blocks of each piece. `boundary` matches a line break, by how the next line starts."""

    def numbered() -> Iterator[tuple[int, str]]:
        number, before = 0, ""
        for block in blocks:
            start = 0
            for found in boundary.finditer(before + block):
                end = found.end() - len(before)
                if end > start:
                    yield number, block[start:end]
                number, start = number + 1, end
            yield number, block[start:]
            before = block[-1:]

    return (map(itemgetter(1), piece) for _, piece in groupby(numbered(), itemgetter(0)))


def _read_bytes(path: str, most_bytes: int) -> Iterator[bytes]:
    """The last block is empty."""
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
            known_size, size = 0 if path == "-" else os.fstat(file.fileno()).st_size, 0
            while data := file.read(BLOCK_SIZE):
                size += len(data)
                if max(size, known_size) > most_bytes:
                    raise InputError(f"is larger than {most_bytes >> 20:,} MiB; split it", Origin(path))
                yield data
    except OSError as error:
        raise MissingInput(f"cannot be read: {error.strerror}; check the path", Origin(path)) from None
    yield b""
