"""Fills in the texts of a signer that expressions compute. An empty one would lift a restriction."""

from collections.abc import Callable, Mapping

import msgspec

from ostiary.ir.expressions import Cel, JmesPath
from ostiary.ir.signers import SignedBy
from ostiary.lang.scope import Run, Scope
from ostiary.model.errors import EvalError
from ostiary.model.image_demand import Signer
from ostiary.model.values import Json


def compile_signer(entry: SignedBy) -> Callable[[Scope], Signer]:
    if not entry.computed:
        return lambda _: entry.signer
    texts = {
        written: _cel_text(expression) if isinstance(expression, Cel) else _template_text(written, expression)
        for written, expression in entry.computed.items()
    }
    fields = msgspec.to_builtins(entry.signer)
    return lambda scope: msgspec.convert(_filled(fields, texts, scope), Signer)


def _filled(value: Json, texts: Mapping[str, Run], scope: Scope) -> Json:
    if isinstance(value, dict):
        return {name: _filled(item, texts, scope) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_filled(item, texts, scope) for item in value]
    return texts[value](scope) if value in texts else value


def _template_text(written: str, template: JmesPath) -> Run:
    from ostiary.backends.python.expressions.templates import compile_text

    fill = compile_text(template)

    def text(scope: Scope) -> str:
        if not (found := fill(scope)):
            raise EvalError(f"{written.strip()} is empty in an attestor")
        return found

    return text


def _cel_text(expression: Cel) -> Run:
    from ostiary.backends.python.expressions.cel import cel_program
    from ostiary.lang.cel.values import type_name

    program = cel_program(expression)

    def text(scope: Scope) -> str:
        value = program.run(scope)
        if not (isinstance(value, str) and value):
            given = "nothing" if value == "" else type_name(value)
            raise EvalError(f"{expression.origin.path} must give text, not {given}")
        return value

    return text
