"""Searching, cutting and joining strings."""

import re
from collections.abc import Callable, Hashable

from ostiary.lang.go_text import to_lower, to_upper
from ostiary.lang.rego.builtins.collections import Items, members_of_type
from ostiary.lang.rego.builtins.formatting import sprintf
from ostiary.lang.rego.builtins.registry import Table
from ostiary.lang.rego.runtime import charge_for_text
from ostiary.lang.rego.values import UNDEFINED, Number, RegoSet, members, show
from ostiary.lang.scope import Context
from ostiary.model.errors import EvalError
from ostiary.model.values import Json

# Python's own list adds four control characters.
_SPACES = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_BASES = {2: "b", 8: "o", 10: "d", 16: "x"}


def _of_one(method: Callable[[str], Json]) -> Callable[[str], Json]:
    def apply(text: str) -> Json:
        return method(text)

    return apply


def _of_two(method: Callable[[str, str], Json]) -> Callable[[str, str], Json]:
    def apply(text: str, other: str) -> Json:
        return method(text, other)

    return apply


def _any_affix(test: Callable[[str, tuple[str, ...]], bool]) -> Callable[[str | Items, str | Items], bool]:
    def texts(given: str | Items) -> tuple[str, ...]:
        return (given,) if isinstance(given, str) else tuple(members_of_type(given, str))

    def any_matches(searched: str | Items, affixes: str | Items) -> bool:
        wanted = texts(affixes)
        return any(test(text, wanted) for text in texts(searched))

    return any_matches


def _concat(context: Context, delimiter: str, parts: Items) -> str:
    texts = members_of_type(parts, str)
    charge_for_text(context, len(delimiter) * len(texts) + sum(map(len, texts)))
    return delimiter.join(texts)


def _replace(context: Context, text: str, old: str, new: str) -> str:
    charge_for_text(context, text.count(old) * len(new))
    return text.replace(old, new)


def _replace_each(context: Context, replacements: dict[Hashable, Json], text: str) -> str:
    if any(part.__class__ is not str for pair in replacements.items() for part in pair):
        raise TypeError
    if not replacements:
        return text
    charge_for_text(context, (len(text) + 1) * max(map(len, replacements.values())))
    any_old = "|".join(re.escape(old) for old in sorted(map(str, replacements)))
    return re.sub(any_old, lambda found: str(replacements[found[0]]), text)


def _split(text: str, delimiter: str) -> list[str]:
    return text.split(delimiter) if delimiter else list(text)


def _substring(text: str, offset: int, length: int) -> Json:
    return UNDEFINED if offset < 0 else text[offset:] if length < 0 else text[offset : offset + length]


def _index_of(text: str, part: str) -> Json:
    return text.find(part) if part else UNDEFINED


def _indexes_of(text: str, part: str) -> Json:
    return [at for at in range(len(text)) if text.startswith(part, at)] if part else UNDEFINED


def _format_int(number: Number, base: int) -> Json:
    return format(int(number), _BASES[base]) if base in _BASES else UNDEFINED


def _interpolate(context: Context, parts: list[Json]) -> str:
    """A part is text, or the set of an expression's values."""
    texts = []
    for part in parts:
        value, *others = (members(part) or ["<undefined>"]) if isinstance(part, RegoSet) else [part]
        if others:
            raise EvalError("eval_conflict_error: template-strings must not produce multiple outputs")
        texts.append(value if isinstance(value, str) else show(value))
    return _concat(context, "", texts)


CHEAP: Table = {
    "internal.template_string": _interpolate,
    "startswith": _of_two(str.startswith),
    "endswith": _of_two(str.endswith),
    "trim_prefix": _of_two(str.removeprefix),
    "trim_suffix": _of_two(str.removesuffix),
    "substring": _substring,
}
FUNCTIONS: Table = {
    "concat": _concat,
    "contains": _of_two(str.__contains__),
    "format_int": _format_int,
    "indexof": _index_of,
    "indexof_n": _indexes_of,
    "lower": _of_one(to_lower),
    "upper": _of_one(to_upper),
    "replace": _replace,
    "split": _split,
    "sprintf": sprintf,
    "trim": _of_two(str.strip),
    "trim_left": _of_two(str.lstrip),
    "trim_right": _of_two(str.rstrip),
    "trim_space": _of_one(lambda text: text.strip(_SPACES)),
    "strings.any_prefix_match": _any_affix(str.startswith),
    "strings.any_suffix_match": _any_affix(str.endswith),
    "strings.count": _of_two(str.count),
    "strings.replace_n": _replace_each,
    "strings.reverse": _of_one(lambda text: text[::-1]),
}
