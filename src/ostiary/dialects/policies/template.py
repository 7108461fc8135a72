"""Reads a GeneratingPolicy's YAML templates, with `(( ... ))` placeholders.

The YAML is parsed before any placeholder is filled, so a value can never add fields or documents.
"""

import re
from collections.abc import Iterator

from ostiary.dialects.admission.expressions import checked
from ostiary.documents.fields import Field
from ostiary.ir.effects import Access
from ostiary.ir.generation import ObjectTemplate, Placeholder, missing_part
from ostiary.lang.cel.environment import Environment
from ostiary.model.errors import InputError, Origin, SourceError
from ostiary.model.values import Json, dig

_OPENING = re.compile(r"\\?\(\(")
_STRING_OR_PARENTHESIS = re.compile(r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|[()]""", re.DOTALL)


def read_template(field: Field, environment: Environment, tenant: str) -> list[ObjectTemplate]:
    from ostiary.documents.yaml_reader import parse_documents  # Most workers never need PyYAML.

    value = field.only("interpolate", "value")["value"].required()
    interpolates = field["interpolate"].choice(("none", "cel")) == "cel"
    try:
        bodies = [document.body for document in parse_documents(value.text(), locate=False)]
    except InputError as error:
        raise value.error(f"line {error.origin.line} of the template: {error.problem}") from None
    if not bodies:
        raise value.error("must contain at least one YAML document")
    for number, body in enumerate(bodies, 1):
        if not (interpolates and "((" in str(body)) and (problem := missing_part(body)):
            raise value.error(f"document {number} {problem}")
    templates = []
    for number, body in enumerate(bodies, 1):
        reader = _PlaceholderReader(environment, value.origin)
        with value.compiling():
            fixed = reader.without_placeholders(body, ()) if interpolates else body
        templates.append(ObjectTemplate(fixed, tuple(reader.found), number, tenant, field.origin))
    return templates


def written_kind(template: ObjectTemplate) -> Access | None:
    """None if the kind is computed."""
    api_version, kind = dig(template.body, "apiVersion"), dig(template.body, "kind")
    return Access(api_version, kind) if isinstance(api_version, str) and isinstance(kind, str) else None


class _PlaceholderReader:
    def __init__(self, environment: Environment, origin: Origin) -> None:
        self._environment = environment
        self._origin = origin
        self.found: list[Placeholder] = []

    def without_placeholders(self, value: Json, path: tuple[str | int, ...]) -> Json:
        if isinstance(value, list):
            return [self.without_placeholders(item, (*path, index)) for index, item in enumerate(value)]
        if isinstance(value, dict):
            fields = {_plain_key(key): item for key, item in value.items()}
            return {key: self.without_placeholders(item, (*path, key)) for key, item in fields.items()}
        if not isinstance(value, str) or "((" not in value:
            return value
        parts = tuple(
            checked(text, self._environment, self._origin) if is_code else text
            for text, is_code in _split(value)
            if text
        )
        self.found.append(Placeholder(path, parts))
        return None


def _split(text: str) -> Iterator[tuple[str, bool]]:
    """Yield each stretch of text, and whether it is a placeholder's expression."""
    position = 0
    while opening := _OPENING.search(text, position):
        yield text[position : opening.start()], False
        position = opening.end()
        if opening[0] != "((":
            yield "((", False
            continue
        end = _closing(text, position)
        if not text[position:end].strip():
            raise SourceError("this placeholder is empty; put an expression in it", text, opening.start())
        yield text[position:end].strip(), True
        position = end + 2
    yield text[position:], False


def _closing(text: str, start: int) -> int:
    depth = 0
    for token in _STRING_OR_PARENTHESIS.finditer(text, start):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if depth < 0:
            if text.startswith("))", token.start()):
                return token.start()
            break
    raise SourceError(r"this placeholder has no closing )); for the text (( write \((", text, start - 2)


def _plain_key(key: str) -> str:
    parts = list(_split(key))
    if any(is_code for _, is_code in parts):
        raise SourceError(
            "a key cannot hold a placeholder; make the whole map one, as `labels: (( ... ))`", key
        )
    return "".join(text for text, _ in parts)
