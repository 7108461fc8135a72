"""Compiles a stored policy as a gateway does."""

from ostiary.backends.python.cache import describe_fault, precompile
from ostiary.dialects.compiler import broken_policy, compile_unit
from ostiary.dialects.units import Unit
from ostiary.ir.policy import Policy, PolicyException
from ostiary.model.errors import InputError


def as_served(unit: Unit) -> Policy | PolicyException | None:
    """A policy that does not compile goes on blocking what it matches. Such an exception is None."""
    try:
        product = compile_unit(unit)
        if fault := precompile(product):
            raise InputError(fault, unit.document.origin())
    except InputError as error:
        return None if unit.is_exception else broken_policy(unit, error)
    except Exception as error:
        crash = InputError(describe_fault(error), unit.document.origin())
        return None if unit.is_exception else broken_policy(unit, crash, compiles=False)
    return product
