"""Semantic versions: their order, and ranges such as `>=1.2.0 <2.x || 3.0.0`."""

import operator
import re
from collections.abc import Callable
from typing import TypeAlias

Version: TypeAlias = tuple[int, int, int, tuple[tuple[int, int, str], ...]]

_NUMBER = r"(0|[1-9][0-9]{0,18})"
_LABELS = r"[0-9A-Za-z-]{1,256}(?:\.[0-9A-Za-z-]{1,256})*"
_VERSION = re.compile(rf"{_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-({_LABELS}))?(?:\+{_LABELS})?")
_WILDCARD = re.compile(rf"{_NUMBER}(?:\.{_NUMBER})?(?:\.x){{1,2}}")
_PADDED_LABEL = re.compile(r"[^-+]*-(?:[^+]*\.)?0[0-9]+(?:[.+]|$)")  # which the specification forbids
_TERM = re.compile(r" *([<>=!]*) *([^ ]+)")
_RELEASE = ((2, 0, ""),)  # sorts after every pre-release
_OPERATORS: dict[str, Callable[[int, int], bool]] = {
    **dict.fromkeys(("", "=", "=="), operator.eq),
    **dict.fromkeys(("!", "!="), operator.ne),
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def parse_version(text: str) -> Version | None:
    """Return a key that sorts as the version does, or None when the text is not a version."""
    found = _VERSION.fullmatch(text)
    if found is None:
        return None
    labels = found[4].split(".") if found[4] else []
    ranked = tuple((0, int(label), "") if label.isdigit() else (1, 0, label) for label in labels)
    return int(found[1]), int(found[2]), int(found[3]), ranked or _RELEASE


def in_range(text: str, versions: str) -> bool:
    """Raises ValueError for a malformed version or range. Kyverno reads a malformed version as 0.0.0."""
    version = parse_version(text)
    if version is None or _PADDED_LABEL.match(text):
        raise ValueError(f'"{text}" is not a version like 1.2.3')
    alternatives = [_TERM.findall(part) for part in versions.split("||")]
    if not all(alternatives):
        raise ValueError(f'"{versions}" is not a range of versions')
    return any([all([_satisfies(version, *term) for term in terms]) for terms in alternatives])  # noqa: C419


def _satisfies(version: Version, sign: str, bound: str) -> bool:
    if sign not in _OPERATORS:
        raise ValueError(f'"{sign}" is not a comparison')
    if wild := _WILDCARD.fullmatch(bound):
        major, minor = int(wild[1]), int(wild[2] or 0)
        beyond = (major, minor + 1, 0, _RELEASE) if wild[2] else (major + 1, 0, 0, _RELEASE)
        return _OPERATORS[sign]((version >= beyond) - (version < (major, minor, 0, _RELEASE)), 0)
    limit = parse_version(bound)
    if limit is None:
        raise ValueError(f'"{bound}" is not a version like 1.2.3')
    return _OPERATORS[sign]((version > limit) - (version < limit), 0)
