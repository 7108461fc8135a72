"""Parses an expression with the LALR tables that `make cel-tables` builds."""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from ostiary.lang.cel.reductions import REDUCTIONS, CelToken, Misplaced
from ostiary.lang.cel.tree import Node
from ostiary.model.errors import SourceError
from ostiary.model.values import Json

MAX_LENGTH = 100_000
TABLES = Path(__file__).with_name("tables.json")

_WORDS = {"true": "BOOL_LIT", "false": "BOOL_LIT", "null": "NULL_LIT", "in": "IN"}
_OPERAND_ENDS = ("IDENT", "QUOTED_FIELD", "RPAR", "RSQB", "RBRACE", "_LIT")
_CLOSERS = {"LPAR": ")", "LSQB": "]", "LBRACE": "}"}
_SLIPS = {
    "=": "compare with ==",
    "&": "write &&",
    "|": "write ||",
    "and": "write &&",
    "or": "write ||",
    "not": "negate with !(...)",
    "#": "a comment begins with //",
    '"': "this string is not closed",
    "'": "this string is not closed",
}


class _Tables(NamedTuple):
    scanner: re.Pattern[str]
    rules: list[tuple[str, int, Callable[..., Json] | None]]
    states: list[dict[str, int]]
    accept: int


@cache
def _tables() -> _Tables:
    stored = msgspec.json.decode(TABLES.read_bytes())
    terminals = {**stored["terminals"], "UNKNOWN": r"[\s\S]"}
    return _Tables(
        re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in terminals.items())),
        [(name, length, REDUCTIONS.get(name)) for name, length in stored["rules"]],
        stored["states"],
        stored["accept"],
    )


@lru_cache(maxsize=32)  # Several readers look at one policy's expressions in turn.
def parse(source: str) -> Node:
    """Return the syntax tree, or raise SourceError."""
    if len(source) > MAX_LENGTH:
        raise SourceError(f"the expression has {len(source):,} characters; the limit is {MAX_LENGTH:,}")
    try:
        source.encode()
        return _reduce(_scan(source))
    except UnicodeEncodeError as error:
        raise SourceError(f"character {error.start + 1} of the expression is not valid Unicode") from None
    except Misplaced as error:
        raise SourceError(error.problem, source, error.offset) from None


def _scan(source: str) -> list[CelToken]:
    tokens: list[CelToken] = []
    for found in _tables().scanner.finditer(source):
        terminal, text, start = found.lastgroup or "", found[0], found.start()
        if terminal == "IDENT":
            terminal = _WORDS.get(text, terminal)
        elif terminal in ("WHITESPACE", "COMMENT"):
            continue
        elif terminal in ("INT_LIT", "FLOAT_LIT") and _ends_in_sign(tokens):
            text, start = "-" + text, tokens.pop().start
        tokens.append(CelToken(terminal, text, start, found.end()))
        if terminal == "UNKNOWN":
            break
    tokens.append(CelToken("$END", "", len(source), len(source)))
    return tokens


def _ends_in_sign(tokens: list[CelToken]) -> bool:
    """A sign belongs to its number: the least integer has no positive twin to negate."""
    if not tokens or tokens[-1].terminal != "MINUS":
        return False
    return len(tokens) == 1 or not tokens[-2].terminal.endswith(_OPERAND_ENDS)


def _reduce(tokens: list[CelToken]) -> Node:
    _, rules, states, accept = _tables()
    path = [0]
    values: list[Json] = []
    starts: list[int] = []
    end = 0
    for token in tokens:
        terminal = token.terminal
        while (move := states[path[-1]].get(terminal, 0)) < 0:
            name, length, build = rules[-1 - move]
            if build is not None:
                values[-length:] = [build(starts[-length], end, *values[-length:])]
            if length > 1:
                del path[1 - length :], starts[1 - length :]
            path[-1] = states[path[-2]][name]
        if not move:
            if terminal != "$END" or path[-1] != accept:
                raise Misplaced(_complaint(token, values), token.start)
            break
        path.append(move)
        values.append(token)
        starts.append(token.start)
        end = token.end
    tree: Node = values[0]
    return tree


def _complaint(token: CelToken, values: list[Json]) -> str:
    if token.terminal != "$END":
        remedy = _SLIPS.get(token.text)
        return f"syntax error: unexpected {token.text[:40]!r}" + (f"; {remedy}" if remedy else "")
    if not values:
        return "the expression is empty"
    missing = []
    for value in values:
        if isinstance(value, CelToken) and value.terminal in _CLOSERS:
            missing.append(_CLOSERS[value.terminal])
        elif isinstance(value, CelToken) and value.text in _CLOSERS.values():
            missing.pop()
    return "syntax error: the expression ends early" + (f"; a {missing[-1]!r} is missing" if missing else "")
