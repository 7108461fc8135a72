"""Compiles each kind of check."""

from ostiary.backends.python.compiled import CompiledCheck
from ostiary.ir.checks import Check, Unusable
from ostiary.lang.program import failing
from ostiary.model.errors import EvalError


def compile_check(check: Check) -> CompiledCheck:
    match check:
        case CompiledCheck():  # UNLOWERED
            return check
        case Unusable():
            error = EvalError(f"the policy does not compile: {check.problem}")
            return CompiledCheck(failing(error), lambda _scope, _value: ())
