"""Compiles a rule or an exception as a whole."""

from msgspec.structs import replace

from ostiary.analysis.exception_keys import keys_of
from ostiary.backends.python.bindings import (
    compile_binding,
    compile_bindings,
    compile_conditions,
    compile_expression,
    compile_layers,
)
from ostiary.backends.python.checks import compile_check
from ostiary.backends.python.compiled import CompiledRule, CompiledTarget
from ostiary.backends.python.edits import compile_edit
from ostiary.backends.python.generation import compile_creators
from ostiary.ir.effects import Delete, Generate, Mutate, MutateExisting, Target, Validate, VerifyImages
from ostiary.ir.policy import PolicyException, Rule


def compile_rule(rule: Rule) -> CompiledRule:
    shared = CompiledRule(
        compile_layers(rule.bindings),
        compile_conditions(rule.conditions),
        for_each=compile_binding(rule.for_each) if rule.for_each else None,
        audit_annotations=compile_bindings(rule.audit_annotations),
        properties=compile_bindings(rule.properties),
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
            return replace(shared, produce=compile_creators(effect.creators))
        case Delete():
            return shared


def compile_exception(exception: PolicyException) -> CompiledRule:
    return CompiledRule(
        compile_layers(exception.bindings),
        compile_conditions(exception.conditions),
        tuple(map(compile_check, exception.controls)),
        keys=keys_of(exception),
    )


def _compile_target(target: Target) -> CompiledTarget:
    return CompiledTarget(
        compile_expression(target.select),
        target.bind_as,
        compile_layers(target.bindings),
        compile_conditions(target.conditions),
    )
