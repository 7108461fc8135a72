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
      | (?P<template>\$["`])
      | (?P<mark>:=|==|!=|<=|>=|[-+*/%|&<>=.,:;()\[\]{}])
      | (?P<end>\Z)
      | (?P<stray>.)
    )""",
    re.VERBOSE,
)
# By its quote, a template's text up to the next expression or its end.
_TEMPLATE_TEXT = {
    '"': re.compile(r'((?:[^"\\{\n]++|\\.)*+)(["{])'),
    "`": re.compile(r"((?:\\\{|[^`{])*+)([`{])"),
}


class RegoToken(NamedTuple):
    kind: str  # name, number, string, mark, end; template, then its text between expressions
    text: str
    at: int
    spaced: bool
    starts_line: bool
    value: Json = None


def tokenize(text: str) -> list[RegoToken]:
    if len(text) > MAX_MODULE_LENGTH:
        raise SourceError(f"the module is longer than {MAX_MODULE_LENGTH:,} characters; split it into libs")
    tokens: list[RegoToken] = []
    braces: list[str] = []  # for each open one, the quote of the template that it interrupts, if any
    position = 0
    while found := _TOKEN.match(text, position):
        kind = str(found.lastgroup)
        word, at, position = found[kind], found.start(kind), found.end()
        if kind == "stray":
            problem = "this string has no end" if word in '"`' else f'unexpected "{word}"'
            raise SourceError(problem, text, at)
        try:
            tokens.append(
                RegoToken(kind, word, at, found["gap"] != "", "\n" in found["gap"], _value(kind, word))
            )
            if word == "{":
                braces.append("")
            elif quote := word[1] if kind == "template" else braces.pop() if word == "}" and braces else "":
                tokens.append(piece := _template_text(text, position, quote))
                position += len(piece.text) - 1
                braces += [quote] if piece.text.endswith("{") else []
        except ValueError:
            raise SourceError(
                "this string has a bad escape; double the \\, or use `backticks`", text, at
            ) from None
        if kind == "end":
            break
    return tokens


def _template_text(text: str, at: int, quote: str) -> RegoToken:
    """Its text starts with the quote, so that it is never taken for a mark."""
    found = _TEMPLATE_TEXT[quote].match(text, at)
    if found is None:
        raise SourceError("this string has no end", text, at)
    plain = re.sub(
        r"\\(\{)" if quote == "`" else r"\\(\{)|(\\.)", lambda each: each[each.lastindex or 0], found[1]
    )
    return RegoToken("text", quote + found[0], at, False, False, _value("string", quote + plain + quote))


def _value(kind: str, word: str) -> Json:
    if kind == "number":
        return from_decimal(Decimal(word))
    if kind == "string":
        return word[1:-1] if word[0] == "`" else json.loads(word, strict=False).encode().decode()
    return None
