"""Compiles expressions, and the bindings and conditions that hold them."""

from collections.abc import Iterable

from msgspec.structs import replace

from ostiary.backends.python.compiled import CompiledCondition
from ostiary.backends.python.values.inputs import compile_input
from ostiary.backends.python.values.replication import compile_not_excluded, compile_synced_objects
from ostiary.ir.assertions import Asserts
from ostiary.ir.bindings import Binding, Condition, Expression
from ostiary.ir.built_ins import ObjectImages, ServiceAccountPart
from ostiary.ir.comparisons import Comparisons
from ostiary.ir.context import ContextEntry
from ostiary.ir.expressions import Cel, Constant, JmesPath
from ostiary.ir.image_ledger import LedgerValue
from ostiary.ir.named_objects import NamedObjects
from ostiary.ir.replication import NotExcluded, SyncedObjects
from ostiary.ir.targets import StoredObjects, StoredTrigger
from ostiary.lang.program import CompiledBinding, Program, constant, layer, recovering
from ostiary.lang.scope import Layers


def compile_expression(expression: Expression) -> Program:
    """Each language is imported when it is first met."""
    match expression:
        case Constant():
            return constant(expression.value)
        case Cel():
            from ostiary.backends.python.expressions.cel import cel_program

            return cel_program(expression)
        case JmesPath():
            from ostiary.lang.jmespath.compiler import compile_node
            from ostiary.lang.jmespath.tree import names_read

            return Program(compile_node(expression.tree), reads=names_read(expression.tree))
        case Comparisons():
            from ostiary.backends.python.expressions.comparisons import compile_comparisons

            return compile_comparisons(expression)
        case Asserts():
            from ostiary.backends.python.assertions import compile_asserts_condition

            return compile_asserts_condition(expression)
        case ContextEntry():
            from ostiary.backends.python.values.context import compile_entry

            return compile_entry(expression)
        case ObjectImages() | ServiceAccountPart():
            from ostiary.backends.python.values.built_ins import compile_built_in

            return compile_built_in(expression)
        case NamedObjects():
            from ostiary.backends.python.values.named_objects import compile_named_objects

            return compile_named_objects(expression)
        case SyncedObjects():
            return compile_synced_objects(expression)
        case NotExcluded():
            return compile_not_excluded(expression)
        case StoredObjects() | StoredTrigger():
            from ostiary.backends.python.values.targets import compile_targets

            return compile_targets(expression)
        case _ if isinstance(expression, LedgerValue):
            from ostiary.backends.python.images.ledger import compile_ledger_value

            return compile_ledger_value(expression)
        case _:
            return compile_input(expression)


def compile_binding(binding: Binding) -> CompiledBinding:
    return CompiledBinding(binding.name, compile_expression(binding.value))


def compile_bindings(bindings: Iterable[Binding]) -> tuple[CompiledBinding, ...]:
    return tuple(map(compile_binding, bindings))


def compile_layers(bindings: Iterable[Binding]) -> Layers:
    return layer(compile_bindings(bindings))


def compile_conditions(conditions: Iterable[Condition]) -> tuple[CompiledCondition, ...]:
    return tuple(CompiledCondition(each.name, _condition_test(each), each.origin) for each in conditions)


def _condition_test(condition: Condition) -> Program:
    program = compile_expression(condition.test)
    if condition.on_error is not None:
        program = recovering(program, lambda _: condition.on_error)
    if not condition.webhook_only:
        return program
    run = program.run
    return replace(program, run=lambda scope: not scope.context.request.is_from_api_server or run(scope))
