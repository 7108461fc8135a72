"""Compiles the check that a CEL expression holds."""

from collections.abc import Sequence
from functools import lru_cache

from ostiary.backends.python.compiled import CompiledCheck
from ostiary.backends.python.expressions.cel import cel_program
from ostiary.ir.validations import Holds
from ostiary.lang.cel.values import type_name
from ostiary.lang.program import Program, recovering
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError
from ostiary.model.result import Finding, Status
from ostiary.model.values import Json

_MAX_MESSAGE_LENGTH = 5 * 1024


@lru_cache(maxsize=256)  # A policy's rules, one for each of its bindings, share their checks.
def compile_holds(check: Holds) -> CompiledCheck:
    test = cel_program(check.test)
    if check.error_fails:
        test = recovering(test, lambda error: Finding(Status.FAIL, str(error)))
    wording = cel_program(check.computed_message) if check.computed_message else None

    def report(scope: Scope, value: Json) -> Sequence[Finding]:
        if isinstance(value, Finding):
            return (value,)
        if value is not False:
            raise EvalError(f"a validation must give a bool, not {type_name(value)}")
        worded = "" if wording is None else _word(wording, scope, check.one_line)
        return (Finding(Status.FAIL, worded or check.message, reason=check.reason),)

    return CompiledCheck(test, report, check.origin, has_fixed_words=wording is None)


def _word(wording: Program, scope: Scope, one_line: bool) -> str:
    """Compute a message. One that gives no usable text must not turn a failure into an error."""
    try:
        text = wording.run(scope)
    except EvalError:
        return ""
    if not isinstance(text, str) or not text.strip():
        return ""
    if not one_line:
        return text
    text = text.strip()
    return "" if "\n" in text or len(text) > _MAX_MESSAGE_LENGTH else text
