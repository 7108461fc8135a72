"""`matches`, Kubernetes' `find` and `findAll`, and the regex extension, all on RE2."""

import re
from collections.abc import Iterator
from itertools import islice

from ostiary.lang import regex
from ostiary.lang.cel.declarations import CHARACTERS_PER_UNIT, Budget, Library
from ostiary.lang.cel.libraries.strings import pay_for
from ostiary.lang.cel.values import NONE, Optional
from ostiary.lang.regex import compile_regex, searcher
from ostiary.model.errors import EvalError
from ostiary.model.values import Json

LIBRARY = Library()

_PATTERN = (1, compile_regex)
_GROUP_REFERENCE = re.compile(r"\\(.?)", re.DOTALL)
_MATCH_COST = 10


@LIBRARY.function("matches", literal=_PATTERN)
@LIBRARY.method("matches", literal=_PATTERN)
def matches(budget: Budget, text: str, pattern: str) -> bool:
    return searcher(pattern)(pay_for(budget, text))


@LIBRARY.method("find", literal=_PATTERN)
def find(budget: Budget, text: str, pattern: str) -> str:
    return next((found.group() for found in _each_match(budget, text, pattern, 1)), "")


@LIBRARY.method("findAll", literal=_PATTERN)
def find_all(budget: Budget, text: str, pattern: str, limit: int = -1) -> list[str]:
    return [found.group() for found in _each_match(budget, text, pattern, limit)]


@LIBRARY.function("regex.extract", literal=_PATTERN)
def extract(budget: Budget, text: str, pattern: str) -> Optional:
    group = _only_group(pattern)
    for found in _each_match(budget, text, pattern, 1):
        if not group or found.group(group):
            return Optional(found.group(group))
    return NONE


@LIBRARY.function("regex.extractAll", literal=_PATTERN)
def extract_all(budget: Budget, text: str, pattern: str) -> list[str]:
    group = _only_group(pattern)
    return [
        found.group(group) for found in _each_match(budget, text, pattern) if not group or found.group(group)
    ]


@LIBRARY.function("regex.replace", literal=_PATTERN)
def replace(budget: Budget, text: str, pattern: str, replacement: str, limit: int = -1) -> str:
    groups = compile_regex(pattern).groups
    pieces = _GROUP_REFERENCE.split(replacement)  # text and references in turn
    parts, end = [], 0
    for found in _each_match(budget, text, pattern, limit):
        parts.append(text[end : found.start()])
        for place, piece in enumerate(pieces):
            parts.append(_referenced(piece, found, groups) if place % 2 else piece)
            budget.charge(1 + len(parts[-1]) // CHARACTERS_PER_UNIT)
        end = found.end()
    return "".join(parts) + text[end:]


def _referenced(reference: str, found: Json, groups: int) -> str:
    if reference == "\\":
        return reference
    if not (reference.isascii() and reference.isdigit()):
        raise EvalError("invalid replacement string: \\ must be followed by a digit or \\")
    if int(reference) > groups:
        raise EvalError(
            f"replacement string references group {reference} but regex has only {groups} group(s)"
        )
    return found.group(int(reference)) or ""


def _only_group(pattern: str) -> int:
    groups: int = compile_regex(pattern).groups
    if groups > 1:
        raise EvalError(f"regular expression has more than one capturing group: {pattern!r}")
    return groups


def _each_match(budget: Budget, text: str, pattern: str, limit: int = -1) -> Iterator[Json]:
    for found in islice(regex.find_all(pattern, pay_for(budget, text)), None if limit < 0 else limit):
        budget.charge(_MATCH_COST)
        yield found
