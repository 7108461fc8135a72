"""Compiles expressions, and the bindings and conditions that hold them."""

from collections.abc import Iterable

from ostiary.backends.python.compiled import CompiledCondition
from ostiary.ir.bindings import Binding, Condition, Expression
from ostiary.ir.expressions import Cel, Constant, JmesPath
from ostiary.lang.program import CompiledBinding, Program, constant


def compile_expression(expression: Expression) -> Program:
    """Each language is imported when it is first met."""
    match expression:
        case Program():  # UNLOWERED
            return expression
        case Constant():
            return constant(expression.value)
        case Cel():
            from ostiary.lang.cel.compiler import compile_cel

            return compile_cel(expression.source, expression.environment)
        case JmesPath():
            from ostiary.lang.jmespath.compiler import compile_node
            from ostiary.lang.jmespath.tree import names_read

            return Program(compile_node(expression.tree), reads=names_read(expression.tree))


def compile_binding(binding: Binding) -> CompiledBinding:
    if isinstance(binding, CompiledBinding):  # UNLOWERED
        return binding
    return CompiledBinding(binding.name, compile_expression(binding.value))


def compile_bindings(bindings: Iterable[Binding]) -> tuple[CompiledBinding, ...]:
    return tuple(map(compile_binding, bindings))


def compile_conditions(conditions: Iterable[Condition]) -> tuple[CompiledCondition, ...]:
    return tuple(
        CompiledCondition(each.name, compile_expression(each.test), each.origin) for each in conditions
    )
