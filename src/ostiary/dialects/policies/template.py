"""A GeneratingPolicy's YAML templates, with `(( ... ))` placeholders.

The YAML is parsed before any placeholder is filled, so a value can never add fields or documents.
"""

import re
from collections.abc import Callable, Iterator
from typing import TypeAlias

from msgspec import Struct

from ostiary.dialects.policies.syntax import refuse_http
from ostiary.documents.fields import Field
from ostiary.documents.yaml_reader import parse_documents
from ostiary.ir.effects import Access
from ostiary.lang.cel.compiler import compile_cel
from ostiary.lang.cel.environment import Environment
from ostiary.lang.cel.values import to_json
from ostiary.lang.program import Program
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError, InputError, SourceError
from ostiary.model.nesting import dump_json
from ostiary.model.result import Creation
from ostiary.model.values import Json, describe_type, dig

_Render: TypeAlias = Callable[[Scope], Json]

_OPENING = re.compile(r"\\?\(\(")
_STRING_OR_PARENTHESIS = re.compile(r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|[()]""", re.DOTALL)


class Template(Struct, frozen=True):
    source: str
    documents: tuple[_Render, ...]
    expressions: tuple[str, ...]
    writes: tuple[Access, ...]
    tenant: str

    def render(self, scope: Scope) -> list[Creation]:
        creations = []
        for number, document in enumerate(self.documents, 1):
            body = document(scope)
            if problem := _missing_part(body):
                raise EvalError(f"document {number} of the template {problem}")
            if self.tenant and not body["metadata"].get("namespace"):
                body = body | {"metadata": body["metadata"] | {"namespace": self.tenant}}
            creations.append(Creation(body))
        return creations


def read_template(field: Field, environment: Environment, tenant: str) -> Template:
    value = field.only("interpolate", "value")["value"].required()
    interpolates = field["interpolate"].choice(("none", "cel")) == "cel"
    try:
        bodies = [document.body for document in parse_documents(value.text(), locate=False)]
    except InputError as error:
        raise value.error(f"line {error.origin.line} of the template: {error.problem}") from None
    if not bodies:
        raise value.error("must contain at least one YAML document")
    compiler = _Compiler(environment, interpolates)
    for number, body in enumerate(bodies, 1):
        if not (interpolates and "((" in str(body)) and (problem := _missing_part(body)):
            raise value.error(f"document {number} {problem}")
    with value.compiling():
        documents = tuple(compiler.compile(body) for body in bodies)
    for source in compiler.expressions if tenant else ():
        refuse_http(value, source)
    kinds = [(dig(body, "apiVersion"), dig(body, "kind")) for body in bodies]
    writes = (
        Access(*kind) for kind in kinds if all(isinstance(part, str) and "((" not in part for part in kind)
    )
    return Template(value.text(), documents, tuple(compiler.expressions), tuple(writes), tenant)


class _Compiler:
    def __init__(self, environment: Environment, interpolates: bool) -> None:
        self.environment = environment
        self.interpolates = interpolates
        self.expressions: list[str] = []

    def compile(self, value: Json) -> _Render:
        if not self.interpolates or "((" not in str(value):
            return lambda _: value
        if isinstance(value, list):
            items = [self.compile(item) for item in value]
            return lambda scope: [item(scope) for item in items]
        if isinstance(value, dict):
            fields = {_plain_key(key): self.compile(item) for key, item in value.items()}
            return lambda scope: {key: item(scope) for key, item in fields.items()}
        parts = [self._expression(text) if is_code else text for text, is_code in _split(value) if text]
        if len(parts) == 1 and isinstance(whole := parts[0], Program):
            return lambda scope: to_json(whole.run(scope))
        return lambda scope: "".join(
            part if isinstance(part, str) else _embedded(part, scope) for part in parts
        )

    def _expression(self, source: str) -> Program:
        self.expressions.append(source)
        return compile_cel(source, self.environment)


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


def _embedded(program: Program, scope: Scope) -> str:
    value = to_json(program.run(scope))
    if value is None or isinstance(value, list | dict):
        raise EvalError(
            f"(( {program.source} )) is part of a string, and so cannot be {describe_type(value)}"
        )
    return value if isinstance(value, str) else dump_json(value).decode().removesuffix(".0")


def _missing_part(body: Json) -> str:
    if not isinstance(body, dict):
        return f"is {describe_type(body)}, not an object"
    name = dig(body, "metadata", "name") or dig(body, "metadata", "generateName")
    parts = {"apiVersion": body.get("apiVersion"), "kind": body.get("kind"), "metadata.name": name}
    return next(
        (f"has no {key}" for key, value in parts.items() if not (value and isinstance(value, str))), ""
    )
