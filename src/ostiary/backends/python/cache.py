"""Compiles a rule or an exception when it is first needed, and keeps the code for as long as it lives.

A fault in the backend gives code that always errs.
"""

import weakref

from ostiary.backends.python.compiled import CompiledCondition, CompiledRule
from ostiary.backends.python.rules import compile_exception, compile_rule
from ostiary.ir.policy import Policy, PolicyException, Rule
from ostiary.lang.program import failing
from ostiary.model.errors import EvalError

_CODE: dict[int, CompiledRule] = {}  # by identity, since a rule holds lists and maps, which have no hash


def code_of(source: Rule | PolicyException) -> CompiledRule:
    code = _CODE.get(id(source))
    if code is None:
        code = _CODE[id(source)] = _compile(source)
        weakref.finalize(source, _CODE.pop, id(source), None).atexit = False
    return code


def precompile(source: Policy | PolicyException) -> str:
    """Compile now, so that no request waits for it. Returns the first fault, if there is one."""
    parts = source.rules if isinstance(source, Policy) else (source,)
    faults = [code_of(part).fault for part in parts]
    return next(filter(None, faults), "")


def describe_fault(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "is nested too deeply to compile; simplify it"
    return f"cannot be compiled, by a fault in Ostiary: {type(error).__name__}: {error}"


def _compile(source: Rule | PolicyException) -> CompiledRule:
    try:
        return compile_rule(source) if isinstance(source, Rule) else compile_exception(source)
    except Exception as error:
        fault = describe_fault(error)
        erring = CompiledCondition("", failing(EvalError(f"the policy {fault}")))
        return CompiledRule((), (erring,), fault=fault)
