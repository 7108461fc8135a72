"""RE2, the regex engine of Go and so of every policy language here. It never backtracks."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from ostiary.model.errors import EvalError

_REFERENCE = re.compile(r"\$(?:\$|\{(\w+)\}|(\w+))", re.ASCII)
_MEMO_ENTRIES = 512
_MEMO_TEXT_LENGTH = 256


@lru_cache(maxsize=512)
def compile_regex(pattern: str) -> Any:
    """Return a pattern with the methods of `re.Pattern`, or raise EvalError."""
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except (re2.error, UnicodeError) as error:
        reason = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
        raise EvalError(f"error parsing regexp: {reason}") from None


@lru_cache(maxsize=512)
def searcher(pattern: str) -> Callable[[str], bool]:
    """Return a test for a match anywhere. A call into RE2 costs 6 µs, so short texts are remembered."""
    search = compile_regex(pattern).search
    memo: dict[str, bool] = {}

    def found_in(text: str) -> bool:
        found = memo.get(text)
        if found is None:
            found = search(text) is not None
            if len(text) <= _MEMO_TEXT_LENGTH:
                if len(memo) >= _MEMO_ENTRIES:
                    memo.clear()
                memo[text] = found
        return found

    return found_in


def find_all(pattern: str, text: str) -> Iterator[Any]:
    """Yield matches as Go finds them: it passes over an empty match that touches the last one."""
    done = -1
    for found in compile_regex(pattern).finditer(text):
        if found.end() != done:
            done = found.end()
            yield found


def expand(template: str, found: Any) -> str:
    """Fill in Go's `$1`, `${name}` and `$$`. A group that does not exist is empty."""

    def group(reference: re.Match[str]) -> str:
        name = reference[1] or reference[2]
        if name is None:
            return "$"
        number = int(name[:9]) if name.isdigit() else found.re.groupindex.get(name, -1)
        return (found[number] or "") if 0 <= number <= found.re.groups else ""

    return _REFERENCE.sub(group, template)
