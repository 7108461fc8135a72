"""Compiles a rule or an exception when it is first needed, and keeps the code for as long as it lives.

A fault in the backend gives code that always errs.
"""

import weakref
from collections.abc import Callable
from typing import Generic, TypeVar

from ostiary.backends.python.compiled import CompiledCondition, CompiledException, CompiledRule
from ostiary.backends.python.rules import compile_exception, compile_rule
from ostiary.ir.policy import Policy, PolicyException, Rule
from ostiary.lang.program import failing
from ostiary.model.errors import EvalError

Source = TypeVar("Source", Rule, PolicyException)
Code = TypeVar("Code")


class _CodeCache(Generic[Source, Code]):
    """Goes by identity, since a rule holds lists and maps, which have no hash."""

    def __init__(self, compile_source: Callable[[Source], Code], erring: Callable[[str], Code]) -> None:
        self._compile: Callable[[Source], Code] = compile_source
        self._erring = erring
        self._codes: dict[int, Code] = {}

    def code_of(self, source: Source) -> Code:
        code = self._codes.get(id(source))
        if code is None:
            try:
                code = self._compile(source)
            except Exception as error:
                code = self._erring(describe_fault(error))
            self._codes[id(source)] = code
            weakref.finalize(source, self._codes.pop, id(source), None).atexit = False
        return code


def describe_fault(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "is nested too deeply to compile; simplify it"
    return f"cannot be compiled, by a fault in Ostiary: {type(error).__name__}: {error}"


def _erring_conditions(fault: str) -> tuple[CompiledCondition, ...]:
    return (CompiledCondition("", failing(EvalError(f"the policy {fault}"))),)


def _erring_rule(fault: str) -> CompiledRule:
    return CompiledRule((), (), _erring_conditions(fault), None, (), (), fault=fault)


def _erring_exception(fault: str) -> CompiledException:
    return CompiledException((), _erring_conditions(fault), (), fault=fault)


rule_code = _CodeCache(compile_rule, _erring_rule).code_of
exception_code = _CodeCache(compile_exception, _erring_exception).code_of


def precompile(source: Policy | PolicyException) -> str:
    """Compile now, so that no request waits for it. Returns the first fault, if there is one."""
    if isinstance(source, PolicyException):
        return exception_code(source).fault
    faults = [rule_code(rule).fault for rule in source.rules]
    return next(filter(None, faults), "")
