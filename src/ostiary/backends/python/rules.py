"""Compiles a rule or an exception as a whole."""

from msgspec.structs import replace

from ostiary.backends.python.bindings import (
    compile_binding,
    compile_bindings,
    compile_conditions,
    compile_expression,
)
from ostiary.backends.python.checks import compile_check
from ostiary.backends.python.compiled import CompiledException, CompiledRule, CompiledTarget
from ostiary.backends.python.edits import compile_edit
from ostiary.ir.effects import Delete, Generate, Mutate, MutateExisting, Target, Validate, VerifyImages
from ostiary.ir.generation import NewObjects
from ostiary.ir.policy import PolicyException, Rule
from ostiary.lang.program import Program, layer


def compile_rule(rule: Rule) -> CompiledRule:
    bindings = compile_bindings(rule.bindings)
    shared = CompiledRule(
        bindings,
        layer(bindings),
        compile_conditions(rule.conditions),
        compile_binding(rule.for_each) if rule.for_each else None,
        compile_bindings(rule.audit_annotations),
        compile_bindings(rule.properties),
    )
    match effect := rule.effect:
        case Validate():
            return replace(shared, checks=tuple(map(compile_check, effect.checks)))
        case VerifyImages():
            pin = (compile_edit(effect.pin),) if effect.pin else ()
            return replace(shared, checks=tuple(map(compile_check, effect.validate.checks)), edits=pin)
        case Mutate():
            return replace(shared, edits=tuple(map(compile_edit, effect.edits)))
        case MutateExisting():
            targets = tuple(map(_compile_target, effect.targets))
            return replace(shared, edits=tuple(map(compile_edit, effect.edits)), targets=targets)
        case Generate():
            return replace(shared, produce=_compile_produce(effect))
        case Delete():
            return shared


def compile_exception(exception: PolicyException) -> CompiledException:
    return CompiledException(
        layer(compile_bindings(exception.bindings)),
        compile_conditions(exception.conditions),
        tuple(map(compile_check, exception.controls)),
    )


def _compile_produce(effect: Generate) -> Program:
    if not isinstance(effect.produce, NewObjects):
        return compile_expression(effect.produce)
    from ostiary.backends.python.generation import compile_new_objects

    return compile_new_objects(effect.produce)


def _compile_target(target: Target) -> CompiledTarget:
    return CompiledTarget(
        compile_expression(target.select),
        target.bind_as,
        layer(compile_bindings(target.bindings)),
        compile_conditions(target.conditions),
    )
