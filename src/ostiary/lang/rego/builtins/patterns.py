"""Regular expressions and globs. Both run on RE2."""

import re
from functools import lru_cache
from itertools import islice

from ostiary.lang.regex import compile_regex, expand, find_all, searcher
from ostiary.lang.rego.builtins.collections import members_of_type
from ostiary.lang.rego.builtins.registry import Table
from ostiary.lang.rego.runtime import charge_for_text
from ostiary.lang.scope import Context
from ostiary.model.errors import EvalError
from ostiary.model.values import Json

_GLOB_TOKEN = re.compile(r"\\(.)|\[(!?)((?:\\.|[^\]\\])+)\]|(\*\*|.)", re.DOTALL)
_PLAIN = r"((?:[^*?\\\[{]|\\.)++)"
_TWO_ENDS = re.compile(rf"{_PLAIN}(\*\*?){_PLAIN}")


def _match(pattern: str, text: str) -> bool:
    return searcher(pattern)(text)


def _is_valid(pattern: Json) -> bool:
    try:
        return isinstance(pattern, str) and compile_regex(pattern) is not None
    except EvalError:
        return False


def _split(pattern: str, text: str) -> list[str]:
    parts, start, last = [], 0, 0
    for found in find_all(pattern, text):
        last = found.start()
        if found.end():
            parts.append(text[start:last])
        start = found.end()
    return [*parts, text[start:]] if last != len(text) or (pattern and not text) else parts


def _find(pattern: str, text: str, limit: int) -> list[str]:
    return [groups[0] for groups in _find_groups(pattern, text, limit)]


def _find_groups(pattern: str, text: str, limit: int) -> list[list[str]]:
    compile_regex(pattern)  # A bad pattern is an error even when no match is wanted.
    matches = islice(find_all(pattern, text), None if limit < 0 else limit)
    return [[found[0], *(group or "" for group in found.groups())] for found in matches]


def _replace(context: Context, text: str, pattern: str, template: str) -> str:
    pieces, start = [], 0
    for found in find_all(pattern, text):
        pieces += [text[start : found.start()], expand(template, found)]
        charge_for_text(context, len(pieces[-1]))
        start = found.end()
    return "".join(pieces) + text[start:]


def _template_match(template: str, text: str, opener: str, closer: str) -> bool:
    """The text between the delimiters is a regular expression, and the rest is literal."""
    if len(opener) != 1 or len(closer) != 1:
        raise ValueError
    pattern, depth = "", 0
    for character in template:
        if character == opener:
            pattern, depth = pattern + (character if depth else "(?:"), depth + 1
        elif character == closer:
            if not depth:
                raise ValueError
            pattern, depth = pattern + (character if depth > 1 else ")"), depth - 1
        else:
            pattern += character if depth else _literal(character)
    return searcher(f"^{pattern}$")(text)


def _glob_match(glob: str, delimiters: list[Json] | None, text: str) -> bool:
    if any(len(each) != 1 for each in delimiters or ()):
        raise ValueError
    stops = "" if delimiters is None else "".join(members_of_type(delimiters, str)) or "."
    if (ends := _TWO_ENDS.fullmatch(glob)) and (ends[2] == "**" or not stops):
        # OPA tests the two ends apart, so they may overlap: `a/**/b` matches `a/b`.
        return text.startswith(_unescaped(ends[1])) and text.endswith(_unescaped(ends[3]))
    return searcher(_glob_pattern(glob, stops))(text)


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text)


@lru_cache(maxsize=256)
def _glob_pattern(glob: str, stops: str) -> str:
    one = f"[^{_literal(stops)}]" if stops else "."
    pattern, depth = "", 0
    for escaped, negation, listed, mark in _GLOB_TOKEN.findall(glob):
        if listed:
            ranges = "-".join(
                _literal(part.replace("\\", "")) for part in re.split(r"(?<=[^\\])-(?=.)", listed)
            )
            pattern += f"[{'^' if negation else ''}{ranges}]"
        elif mark == "{" or (depth and mark in (",", "}")):
            pattern += {"{": "(?:", ",": "|", "}": ")"}[mark]
            depth += (mark == "{") - (mark == "}")
        elif mark == "[":
            raise ValueError("unclosed [")
        else:
            pattern += {"**": ".*", "*": f"{one}*", "?": one}.get(mark) or _literal(escaped or mark)
    return f"(?s)^{pattern}{')' * depth}$"  # OPA closes what braces are left open.


def _literal(text: str) -> str:
    return "".join(each if each.isalnum() else f"\\x{{{ord(each):x}}}" for each in text)


def _quote_glob(text: str) -> str:
    return re.sub(r"[*?\\\[\]{}]", r"\\\g<0>", text)


FUNCTIONS: Table = {
    "regex.match": _match,
    "re_match": _match,
    "regex.is_valid": _is_valid,
    "regex.split": _split,
    "regex.find_n": _find,
    "regex.find_all_string_submatch_n": _find_groups,
    "regex.replace": _replace,
    "regex.template_match": _template_match,
    "glob.match": _glob_match,
    "glob.quote_meta": _quote_glob,
}
