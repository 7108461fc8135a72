"""Puts the values of `rego.metadata.rule()` and `.chain()` in place of their calls, from the METADATA comments."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import astuple, replace

from ostiary.documents.yaml_reader import parse_value
from ostiary.lang.rego import tree
from ostiary.lang.rego.tokens import tokenize
from ostiary.lang.rego.tree import Definition, Source
from ostiary.model.errors import InputError, SourceError
from ostiary.model.values import Json, JsonObject

_RULE, _CHAIN = ("rego", "metadata", "rule"), ("rego", "metadata", "chain")
_START = re.compile(r"^#[ \t]*METADATA[ \t\r]*\n", re.MULTILINE)
_KEPT = ("title", "description", "organizations", "custom", "labels", "entrypoint")
_PACKAGE_SCOPES = ("package", "subpackages")


class _Block(NamedTuple):
    fields: JsonObject
    path: tuple[str, ...]
    rule: tuple[int, int] | None  # the module's position, and the rule's offset in it


def with_annotations(sources: Sequence[Source]) -> list[Source]:
    blocks = [block for number, source in enumerate(sources) for block in _blocks(number, source)]
    return [
        replace(
            source,
            definitions=tuple(
                _filled(each, _values(blocks, source, (number, each.at), each)) for each in source.definitions
            ),
        )
        for number, source in enumerate(sources)
    ]


def _blocks(number: int, source: Source) -> Iterator[_Block]:
    """A block is about the package or the rule that follows it."""
    text, end = source.text, 0
    tokens = tokenize(text)
    for token in tokens:
        gap, end = end, token.at + len(token.text)
        for start in _START.finditer(text, gap, token.at):
            lines = takewhile(lambda line: line.startswith("#"), text[start.end() : token.at].splitlines())
            rule = next((each for each in source.definitions if each.at >= token.at), None)
            is_package = token is tokens[0]
            try:
                fields = _normalised(parse_value("\n".join(line[1:] for line in lines)), is_package)
            except (InputError, ValueError, TypeError, AttributeError):
                raise SourceError("this METADATA block is malformed; mend it", text, start.start()) from None
            if is_package:
                yield _Block(fields, source.package, None)
            elif rule:
                yield _Block(fields, source.package + rule.path, (number, rule.at))


def _normalised(written: JsonObject, is_package: bool) -> JsonObject:
    usual = "package" if is_package else "document" if written.get("entrypoint") else "rule"
    fields = {key: written.get(key) for key in _KEPT} | {
        "scope": written.get("scope") or usual,
        "authors": list(map(_author, written.get("authors") or ())),
        "related_resources": [
            {"ref": each} if isinstance(each, str) else each
            for each in written.get("related_resources") or ()
        ],
        "schemas": [_schema(*pair) for each in written.get("schemas") or () for pair in each.items()],
    }
    if fields["scope"] not in (_PACKAGE_SCOPES if is_package else ("rule", "document")):
        raise ValueError
    return {key: value for key, value in fields.items() if value}


def _author(written: Json) -> Json:
    if not isinstance(written, str):
        return written
    *names, last = written.split()
    if not (last.startswith("<") and last.endswith(">")):
        return {"name": " ".join((*names, last))}
    return {"email": last[1:-1]} | ({"name": " ".join(names)} if names else {})


def _schema(path: str, schema: Json) -> JsonObject:
    return {"path": path.split(".")} | (
        {"schema": schema.split(".")} if isinstance(schema, str) else {"definition": schema}
    )


def _values(
    blocks: list[_Block], source: Source, place: tuple[int, int], rule: Definition
) -> dict[tuple[str, ...], Json]:
    path = source.package + rule.path
    own = [each for each in blocks if each.fields["scope"] == "rule" and each.rule == place][::-1]
    prefixes = [source.package[:end] for end in range(len(source.package), 0, -1)]
    wider = [("document", path), ("package", source.package), *(("subpackages", each) for each in prefixes)]
    found = own + [each for key in wider for each in blocks if (each.fields["scope"], each.path) == key]
    chain = [{"annotations": each.fields, "path": list(each.path)} for each in found]
    return {_RULE: own[0].fields if own else {}, _CHAIN: chain if own else [{"path": list(path)}, *chain]}


def _filled(node: Json, values: dict[tuple[str, ...], Json]) -> Json:
    if isinstance(node, tree.Call) and node.name in values and not node.arguments:
        return _term(node.at, values[node.name])
    if isinstance(node, tuple):
        return tuple(_filled(each, values) for each in node)
    if isinstance(node, Struct) and not isinstance(node, tree.Scalar):
        return type(node)(*_filled(astuple(node), values))
    return node


def _term(at: int, value: Json) -> tree.Term:
    if isinstance(value, dict):
        return tree.Object(at, tuple((_term(at, key), _term(at, item)) for key, item in value.items()))
    return (
        tree.Array(at, tuple(_term(at, each) for each in value))
        if isinstance(value, list)
        else tree.Scalar(at, value)
    )
