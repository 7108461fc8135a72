"""Reads the text of a literal. A ValueError says what is wrong with it."""

import math
import re

from ostiary.lang.cel.values import INT_MAX, INT_MIN, UINT_MAX, Uint
from ostiary.model.values import Json

_ESCAPE = re.compile(r"(\\(?:[xX][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[0-3][0-7]{2}|.))", re.DOTALL)
_SIMPLE_ESCAPES = dict(zip("abfnrtv\\'\"`?", "\a\b\f\n\r\t\v\\'\"`?", strict=True))
_MAX_DIGITS = 100


def read_literal(terminal: str, text: str) -> Json:
    match terminal:
        case "STRING_LIT":
            return _quoted(text)
        case "INT_LIT":
            return _whole(text, INT_MIN, INT_MAX)
        case "UINT_LIT":
            return Uint(_whole(text[:-1], 0, UINT_MAX))
        case "FLOAT_LIT":
            if math.isinf(float(text)):
                raise ValueError("this number is too large for a double")
            return float(text)
    return None if text == "null" else text == "true"


def _whole(text: str, least: int, most: int) -> int:
    if len(text) <= _MAX_DIGITS:
        value = int(text, 16 if "x" in text.lower() else 10)
        if least <= value <= most:
            return value
    raise ValueError("this number does not fit in 64 bits")


def _quoted(text: str) -> str | bytes:
    body = text.lstrip("bBrR")
    prefix = text[: -len(body)].lower()
    width = 3 if len(body) >= 6 and body[:3] in ('"""', "'''") else 1
    body = body[width:-width].replace("\r\n", "\n").replace("\r", "\n")
    parts = [body] if "r" in prefix else _ESCAPE.split(body)
    if "b" in prefix:
        return b"".join(_byte(part) if place % 2 else part.encode() for place, part in enumerate(parts))
    return "".join(_character(part) if place % 2 else part for place, part in enumerate(parts))


def _character(escape: str) -> str:
    if len(escape) == 2:
        if escape[1] not in _SIMPLE_ESCAPES:
            raise ValueError(f"{escape} is not an escape; double the backslash, or use a raw string: r'...'")
        return _SIMPLE_ESCAPES[escape[1]]
    point = int(escape[1:], 8) if escape[1].isdigit() else int(escape[2:], 16)
    if point > 0x10FFFF or 0xD800 <= point <= 0xDFFF:
        raise ValueError(f"{escape} is not a Unicode character")
    return chr(point)


def _byte(escape: str) -> bytes:
    if escape[1] in "uU":
        raise ValueError(f"bytes cannot hold {escape}; write each byte as \\xNN")
    return _character(escape).encode("latin-1")
