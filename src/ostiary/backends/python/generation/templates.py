"""Compiles the expressions and templates that ask for objects to be created."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

from ostiary.backends.python.compiled import Produce
from ostiary.backends.python.expressions.cel import cel_program
from ostiary.ir.expressions import Cel
from ostiary.ir.generation import ObjectTemplate, Placeholder, missing_part
from ostiary.lang.cel.libraries.kyverno.generator import collect_creations
from ostiary.lang.cel.values import to_json
from ostiary.lang.program import Program
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError
from ostiary.model.nesting import dump_json
from ostiary.model.result import Creation
from ostiary.model.values import Json, describe_type

_Render: TypeAlias = Callable[[Scope], Json]


def compile_cel_creator(creator: Cel | ObjectTemplate) -> Produce:
    return (
        partial(collect_creations, cel_program(creator)) if isinstance(creator, Cel) else _template(creator)
    )


def _template(template: ObjectTemplate) -> Produce:
    fill = _filler(template.body, template.placeholders, 0)

    def render(scope: Scope) -> list[Creation]:
        body = fill(scope)
        if problem := missing_part(body):
            raise EvalError(f"document {template.number} of the template {problem}")
        if template.default_namespace and not body["metadata"].get("namespace"):
            body = body | {"metadata": body["metadata"] | {"namespace": template.default_namespace}}
        return [Creation(body)]

    return render


def _filler(value: Json, placeholders: Sequence[Placeholder], depth: int) -> _Render:
    """`placeholders` are those at or below this value. What has none is shared, not copied."""
    if not placeholders:
        return lambda _: value
    if len(placeholders[0].path) == depth:
        return _placeholder(placeholders[0])
    below: dict[str | int, list[Placeholder]] = {}
    for each in placeholders:
        below.setdefault(each.path[depth], []).append(each)
    fillers = {key: _filler(value[key], inner, depth + 1) for key, inner in below.items()}

    def fill(scope: Scope) -> Json:
        filled = value.copy()
        for key, filler in fillers.items():
            filled[key] = filler(scope)
        return filled

    return fill


def _placeholder(placeholder: Placeholder) -> _Render:
    parts = [cel_program(part) if isinstance(part, Cel) else part for part in placeholder.parts]
    if len(parts) == 1 and isinstance(whole := parts[0], Program):
        return lambda scope: to_json(whole.run(scope))
    return lambda scope: "".join(part if isinstance(part, str) else _embedded(part, scope) for part in parts)


def _embedded(program: Program, scope: Scope) -> str:
    value = to_json(program.run(scope))
    if value is None or isinstance(value, list | dict):
        raise EvalError(
            f"(( {program.source} )) is part of a string, and so cannot be {describe_type(value)}"
        )
    return value if isinstance(value, str) else dump_json(value).decode().removesuffix(".0")
