"""`regex.globs_match`: whether two patterns of characters, `.`, `[sets]`, `*` and `+` can match one text.

OPA's search passes over some overlaps, such as that of `a` and `ab*`. So does this one, to give its verdicts.
"""

import re
import sys
from itertools import product
from typing import NamedTuple

from ostiary.lang.rego.builtins.registry import Table
from ostiary.lang.scope import Context

_TOKEN = re.compile(r"(?:(\.)|\[((?:\\.|[^\]\\])*+)\]|\\(.)|([^\[\]*+\\]))([*+]?)", re.DOTALL)
_MEMBER = re.compile(r"(\\.|[^-\\])(?:-(\\.|[^-\\]))?", re.DOTALL)


class _GlobToken(NamedTuple):
    ranges: tuple[tuple[str, str], ...] | None  # None for any character
    repeat: str


def _all_of(pattern: re.Pattern[str], text: str) -> list[re.Match[str]]:
    found: list[re.Match[str]] = []
    while (position := found[-1].end() if found else 0) < len(text):
        if (each := pattern.match(text, position)) is None:
            raise ValueError
        found.append(each)
    return found


def _tokens(glob: str) -> list[_GlobToken]:
    tokens: list[_GlobToken] = []
    for dot, members, escaped, plain, repeat in (each.groups("") for each in _all_of(_TOKEN, glob)):
        ranges = [(each[1][-1], (each[2] or each[1])[-1]) for each in _all_of(_MEMBER, members)]
        if any(low > high for low, high in ranges):
            raise ValueError
        ranges += [(escaped or plain,) * 2] if escaped or plain else []
        token = _GlobToken(None if dot else tuple(sorted(set(ranges))), repeat)
        if repeat and tokens and tokens[-1].repeat and tokens[-1].ranges == token.ranges:
            token = token._replace(repeat=max(repeat, tokens.pop().repeat))  # `a*a+` is `a+`
        tokens.append(token)
    return tokens


def _overlap(context: Context, one: _GlobToken, other: _GlobToken) -> bool:
    if one.ranges is None or other.ranges is None:
        return True
    context.charge(1 + len(one.ranges) * len(other.ranges))
    return any(a <= d and c <= b for (a, b), (c, d) in product(one.ranges, other.ranges))


def _globs_match(context: Context, one: str, other: str) -> bool:
    context.charge(len(one) + len(other))
    left, right = _tokens(one), _tokens(other)
    start = _plain_run(left, right, sys.maxsize)
    kept = max(start - 1, 0)
    end = _plain_run(left[::-1], right[::-1], min(len(left), len(right)) - kept)
    ends = [*zip(left[:start], right, strict=False), *zip(left[::-1][:end], right[::-1], strict=False)]
    cut = max(end - 1, 0)
    return all(_overlap(context, *pair) for pair in ends) and _search(
        context, (left[kept : len(left) - cut], right[kept : len(right) - cut])
    )


def _plain_run(left: list[_GlobToken], right: list[_GlobToken], most: int) -> int:
    pairs = list(zip(left, right, strict=False))[:most]
    return next((at for at, (one, other) in enumerate(pairs) if one.repeat or other.repeat), len(pairs))


def _search(context: Context, globs: tuple[list[_GlobToken], list[_GlobToken]]) -> bool:
    """A state is the glob that leads, and the place in it and in the other."""
    pending, seen = [(0, 0, 0)], set()
    while pending:
        if (state := pending.pop()) in seen:
            continue
        seen.add(state)
        context.charge(4)
        side, at, other_at = state
        own, other = globs[side], globs[1 - side]
        if at == len(own) or other_at == len(other):
            if (at, other_at) == (len(own), len(other)):
                return True
        elif not own[at].repeat:
            if other[other_at].repeat:
                pending.append((1 - side, other_at, at))
            elif _overlap(context, own[at], other[other_at]):
                pending.append((side, at + 1, other_at + 1))
        elif own[at].repeat == "*" or _overlap(context, own[at], other[other_at]):
            if own[at].repeat == "+" and other[other_at].repeat:
                pending.append((side, at + 1, other_at))
            for place in range(other_at + (own[at].repeat == "+"), len(other)):
                context.charge(1)
                if at + 1 < len(own) and _overlap(context, other[place], own[at + 1]):
                    pending.append((side, at + 1, place))
                if not _overlap(context, other[place], own[at]):
                    break
            else:
                if at + 1 == len(own):
                    return True
    return False


FUNCTIONS: Table = {"regex.globs_match": _globs_match}
