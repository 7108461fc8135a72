"""Hands each kind of Kyverno CEL policy to its compiler."""

from collections.abc import Callable
from importlib import import_module
from typing import cast

from ostiary.dialects.units import Unit
from ostiary.ir.policy import Policy, PolicyException
from ostiary.model.errors import InputError

# By kind, without its `Namespaced`: the module that has `compile_<module>(unit)`, imported when first needed.
_MODULES = {
    "ValidatingPolicy": "validating",
    "ImageValidatingPolicy": "image_validating",
    "MutatingPolicy": "mutating",
    "GeneratingPolicy": "generating",
    "DeletingPolicy": "deleting",
    "PolicyException": "exception",
}


def compile_unit(unit: Unit) -> Policy | PolicyException:
    module = _MODULES[_base_kind(unit)]
    compiler = getattr(import_module(f"{__package__}.{module}"), f"compile_{module}")
    compiled: Policy | PolicyException = compiler(unit)
    return compiled


def salvage(unit: Unit, error: InputError, compiles: bool) -> Policy | None:
    from ostiary.dialects.policies.salvage import salvage_policy

    return salvage_policy(unit, error, cast(Callable[[Unit], Policy], compile_unit) if compiles else None)


def _base_kind(unit: Unit) -> str:
    return unit.document.kind.removeprefix("Namespaced")
