"""Compiles a CEL expression."""

from functools import partial
from typing import NoReturn

from ostiary.ir.expressions import Cel
from ostiary.lang.cel.compiler import compile_cel
from ostiary.lang.precompiled import PRECOMPILED
from ostiary.lang.program import Program, recovering
from ostiary.model.errors import EvalError


def cel_program(expression: Cel) -> Program:
    program = PRECOMPILED.get(expression)
    if program is None:
        program = PRECOMPILED[expression] = compile_cel(expression.source, expression.environment)
    return recovering(program, partial(_raise_quoting, expression.source)) if expression.quoted else program


def _raise_quoting(source: str, error: EvalError) -> NoReturn:
    raise EvalError(f"expression '{source}' resulted in error: ", *error.args) from None
