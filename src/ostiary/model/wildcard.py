"""Kyverno's wildcards: `*` is any run of characters and `?` is any one."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple


class Wild(NamedTuple):
    """Which sides of a comparison may hold patterns, wherever the operator reads any there."""

    key: bool = True
    value: bool = True


def has_wildcard(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern


@lru_cache(maxsize=4096)
def matcher(pattern: str) -> Callable[[str], bool]:
    """Compile a pattern into a test that never backtracks past a `*`."""
    if not has_wildcard(pattern):
        return pattern.__eq__
    first, *rest = (".".join(map(re.escape, part.split("?"))) for part in pattern.split("*"))
    middle = "".join(f"(?>.*?{part})" for part in rest[:-1] if part)
    fullmatch = re.compile(first + middle + (f".*{rest[-1]}" if rest else ""), re.DOTALL).fullmatch
    return lambda text: fullmatch(text) is not None


def matches(pattern: str, text: str) -> bool:
    return pattern == text or (has_wildcard(pattern) and matcher(pattern)(text))
