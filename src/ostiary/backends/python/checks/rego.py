"""Compiles the check that Rego finds no violation."""

from collections.abc import Sequence

from msgspec.structs import replace

from ostiary.backends.python.compiled import CompiledCheck
from ostiary.ir.validations import Violations
from ostiary.lang.precompiled import PRECOMPILED
from ostiary.lang.rego.compiler import compile_rego
from ostiary.lang.rego.values import UNDEFINED, show, sorted_keys, value_of
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError
from ostiary.model.result import Finding, Status
from ostiary.model.values import Json, dig


def compile_violations(check: Violations) -> CompiledCheck:
    program = PRECOMPILED.get(check) or compile_rego(check.modules, "violation").program
    run = program.run
    return CompiledCheck(replace(program, run=lambda scope: _or_true(run(scope))), _report, check.origin)


def _or_true(violations: Json) -> Json:
    if violations is not UNDEFINED and not isinstance(violations, dict | list):
        raise EvalError(f'violation must be a set of {{"msg": ...}}, not {show(violations)}')
    return True if violations is UNDEFINED or not violations else violations


def _report(_: Scope, violations: Json) -> Sequence[Finding]:
    findings = []
    for violation in violations if isinstance(violations, list) else map(value_of, sorted_keys(violations)):
        if not isinstance(dig(violation, "msg"), str):
            raise EvalError(f'a violation needs a string under "msg": {show(violation)}')
        findings.append(Finding(Status.FAIL, violation["msg"]))
    return findings
