"""Splits Rego into tokens. Line ends and spaces matter to its grammar, so each token records them."""

import json
import re
from decimal import Decimal
from typing import NamedTuple

from ostiary.lang.rego.values import from_decimal
from ostiary.model.errors import SourceError
from ostiary.model.values import Json

MAX_MODULE_LENGTH = 500_000

_TOKEN = re.compile(
    r"""(?P<gap>(?:[ \t\r\n\ufeff]++|\#[^\n]*+)*+)
    (?: (?P<name>[A-Za-z_][A-Za-z0-9_]*)
      | (?P<number>(?:[0-9]{1,100}(?:\.[0-9]{1,100})?|(?<![\w\])])\.[0-9]{1,100})(?:[eE][-+]?[0-9]{1,2})?(?![\w]))
      | (?P<string>"(?:[^"\\\n]++|\\.)*+"|`[^`]*+`)
      | (?P<mark>:=|==|!=|<=|>=|[-+*/%|&<>=.,:;()\[\]{}])
      | (?P<end>\Z)
      | (?P<stray>.)
    )""",
    re.VERBOSE,
)


class Token(NamedTuple):
    kind: str  # name, number, string, mark or end
    text: str
    at: int
    spaced: bool
    starts_line: bool
    value: Json = None


def tokenize(text: str) -> list[Token]:
    if len(text) > MAX_MODULE_LENGTH:
        raise SourceError(f"the module is longer than {MAX_MODULE_LENGTH:,} characters; split it into libs")
    tokens = []
    for found in _TOKEN.finditer(text):
        kind = str(found.lastgroup)
        word, at = found[kind], found.start(kind)
        if kind == "stray":
            problem = "this string has no end" if word in '"`' else f'unexpected "{word}"'
            raise SourceError(problem, text, at)
        try:
            tokens.append(Token(kind, word, at, found["gap"] != "", "\n" in found["gap"], _value(kind, word)))
        except ValueError:
            raise SourceError(
                "this string has a bad escape; double the \\, or use `backticks`", text, at
            ) from None
        if kind == "end":
            break
    return tokens


def _value(kind: str, word: str) -> Json:
    if kind == "number":
        return from_decimal(Decimal(word))
    if kind == "string":
        return word[1:-1] if word[0] == "`" else json.loads(word, strict=False).encode().decode()
    return None
