"""`regex_replace_all` in CEL. Kyverno 1.17 has no `regex.replace`, so the usual forms do without it."""

import re

from ostiary.backends.cel.expressions.values import Value
from ostiary.backends.cel.text.code import Code, add, branch, call, literal
from ostiary.backends.cel.unprintable import Unprintable

_GROUP = re.compile(r"\$\{?([0-9])\}?")
_PLAIN = re.compile(r"(?:[^\\.+*?()|\[\]{}^$]|\\[^\w\s])+")
_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*\]|\(\?P?<|\(\?:|\(\?|.", re.DOTALL)


def replace_matches(pattern: Value, text: Code, replacement: Value) -> Code:
    written = str(replacement.constant)
    if not replacement.is_constant or re.search(r"\\|\$(?![0-9](?!\w)|\{[0-9]\})", written):
        raise Unprintable("only a fixed replacement with groups $0 to $9 is converted")
    if isinstance(pattern.constant, str):
        if _PLAIN.fullmatch(pattern.constant) and not _GROUP.search(written):
            return text.call("replace", literal(re.sub(r"\\(.)", r"\1", pattern.constant)), literal(written))
        if found := _at_the_start(pattern.constant, text, written):
            return found
    return call("regex.replace", text, pattern.code, literal(_GROUP.sub(r"\\\1", written)))


def _at_the_start(pattern: str, text: Code, replacement: str) -> Code | None:
    """`^start` and `^start(.*)$` match at most once, and `find` tells where `start` ends."""
    takes_rest = _TOKEN.findall(pattern)[-5:] == list("(.*)$")
    start = pattern.removesuffix("(.*)$") if takes_rest else pattern
    count = _groups_in(start)
    if count is None:
        return None
    head = text.call("find", literal(start))
    rest = text.call("substring", call("size", head))
    groups = {"0": text, str(count + 1): rest} if takes_rest else {"0": head}
    pieces = _GROUP.split(replacement)
    if not set(pieces[1::2]) <= groups.keys():
        return None
    parts = [groups[piece] if at % 2 else literal(piece) for at, piece in enumerate(pieces) if piece]
    replaced = add(*(parts or [literal("")]), *([] if takes_rest else [rest]))
    return branch(text.call("matches", literal(pattern)), replaced, text)


def _groups_in(pattern: str) -> int | None:
    """None unless every match starts at the start of the text."""
    tokens = _TOKEN.findall(pattern)
    if tokens[:1] != ["^"] or set(tokens[1:2]) & set("?*{") or {"(?", r"\Q"} & set(tokens):
        return None
    depth = 0
    for token in tokens:
        depth += token.startswith("(") - (token == ")")
        if token == "|" and not depth:
            return None
    return sum(token.startswith("(") and token != "(?:" for token in tokens)
