"""Builds an expression from text with variables in it, so that a requester's value never becomes syntax."""

import re
from collections.abc import Sequence
from functools import lru_cache

import orjson

from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.authored import is_authored
from ostiary.lang.jmespath.parser import parse, rooted
from ostiary.lang.jmespath.templates import FIRST_MARK, MARK
from ostiary.lang.jmespath.tree import Node
from ostiary.lang.jmespath.values import as_text
from ostiary.lang.scope import Context
from ostiary.model.errors import EvalError, SourceError
from ostiary.model.nesting import dump_json
from ostiary.model.values import Json

_MAX_CACHED_LENGTH = 512
_STRING = r'"(?:\\.|[^"\\])*+"'
_CLOSED = re.compile(rf"""(?:[^'"`]|{_STRING}|'(?:\\.|[^'\\])*+'|`(?:\\.|[^`\\])*+`)*+""", re.DOTALL)
_OUTSIDE_STRINGS = re.compile(rf'(?:[^"]|{_STRING})*+', re.DOTALL)
_PATH = re.compile(rf"(?:\w++|{_STRING})(?:\.\w++|\.{_STRING}|\[-?[0-9]++\])*+", re.ASCII)
_INTEGER = re.compile("-?[0-9]+")
_BEFORE_A_KEY = re.compile(r"(?:\.\s*|\w)\Z")
_OF_THE_REQUEST = re.compile(r"(?:request|images|element[0-9]*)\b")


def spliced(context: Context, node: tree.Evaluate, values: Sequence[Json]) -> Node:
    """Parse the expression, given the value of each part of its text."""
    source = ""
    quoted: list[str] = []  # Each is a mark in the source, and is put back once that is parsed.
    for part, value in zip(node.text.parts, values, strict=True):
        if isinstance(part, tree.Literal):
            source += value
            continue
        assert isinstance(part, tree.Variable)
        text, opened = as_text(context, value), _CLOSED.sub("", source, count=1)
        context.charge(len(source) // 8)
        if opened[:1] in ("'", '"'):
            source += chr(FIRST_MARK + len(quoted))
            quoted.append(text)
            continue
        if not is_authored(context, value):
            text = _in_literal(text, opened, part) if opened else _in_path(text, source, node.rooted, part)
        if MARK.search(text):
            raise _refusal(part, "holds private-use characters of plane 16")
        source += text
    length = len(source) + sum(map(len, quoted))
    context.charge(length)
    read = _read if length <= _MAX_CACHED_LENGTH else _read.__wrapped__
    try:
        return read(source, tuple(quoted), node.rooted, node.or_old)
    except SourceError as error:
        raise EvalError(f"failed to resolve {_as_written(node)}: {error.problem}") from None


def _in_literal(text: str, literal: str, variable: tree.Variable) -> str:
    """Write a value between backticks, where `literal` is what stands there before it."""
    if not _OUTSIDE_STRINGS.fullmatch(literal):
        written = orjson.dumps(text).decode()[1:-1]
    elif _INTEGER.fullmatch(text):
        written = text
    else:
        try:
            written = dump_json(orjson.loads(text)).decode()
        except (orjson.JSONDecodeError, orjson.JSONEncodeError):
            raise _refusal(variable, "stands between backticks, and is not JSON") from None
    return written.replace("`", "\\u0060")


def _in_path(text: str, before: str, reads_names: bool, variable: tree.Variable) -> str:
    """A value may choose keys below what the author named, or a part of the request, but no context entry."""
    may_start = not reads_names or _BEFORE_A_KEY.search(before) or _OF_THE_REQUEST.match(text)
    if _INTEGER.fullmatch(text) or (may_start and _PATH.fullmatch(text)):
        return text
    raise _refusal(variable, "is not a plain key or index; put the variable in quotes")


def _refusal(variable: tree.Variable, problem: str) -> EvalError:
    return EvalError(f"failed to resolve {variable.source}: its value {problem}")


def _as_written(node: tree.Evaluate) -> str:
    parts: Sequence[Json] = node.text.parts
    return "".join(
        part.value if isinstance(part, tree.Literal) else f"{{{{ {part.source} }}}}" for part in parts
    )


@lru_cache(maxsize=512)
def _read(source: str, quoted: tuple[str, ...], at_scope: bool, or_old: bool) -> Node:
    marks = dict(enumerate(quoted, FIRST_MARK))
    node = parse(source, lambda text: tree.Literal(text.translate(marks)))
    return rooted(node, or_old) if at_scope else node
