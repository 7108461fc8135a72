"""Compiles one policy or exception, all the way to code, under the watchdog."""

from collections.abc import Callable
from functools import cache, cached_property, partial

import msgspec
from msgspec import Struct

from ostiary.analysis.fields import may_read_field
from ostiary.analysis.lookups import lookups
from ostiary.backends.python.cache import describe_fault, precompile
from ostiary.dialects.compiler import broken_policy, compile_unit, with_rights
from ostiary.dialects.units import Unit
from ostiary.ir.policy import Policy, PolicyException
from ostiary.ir.summary import Phase, phases_of
from ostiary.model.errors import BudgetExceeded, InputError
from ostiary.model.result import Wording
from ostiary.process import logs
from ostiary_proto import worker_pb2 as wire
from ostiary_workers.watchdog import Watchdog


class _TooCostly(InputError):
    """Compiling a policy took too long."""


class CompiledUnit(Struct, frozen=True, dict=True):
    """An exception that does not compile has no product, and so exempts nothing."""

    product: Policy | PolicyException | None
    error: str = ""

    @cached_property
    def managed_fields_probes(self) -> list[Callable[[], bool]]:
        """For each validating rule, or for an exception: whether `managedFields` may matter to it.

        The first call of each takes as long as compiling that rule did.
        """
        readers: list[object] = [self.product]
        if isinstance(self.product, Policy):
            readers = [rule for rule in self.product.rules if Phase.VALIDATE in phases_of(rule.effect)]
        return [cache(partial(_may_read_managed_fields, reader)) for reader in readers]


def _may_read_managed_fields(reader: object) -> bool:
    # A looked-up Secret is redacted by comparing a message with all that the request holds.
    return may_read_field(reader, "metadata", "managedFields") or any(lookups(reader))


def compile_source(source: wire.Source, watchdog: Watchdog) -> CompiledUnit:
    unit = msgspec.json.decode(source.unit, type=Unit)
    try:
        if source.refusal:
            raise InputError(source.refusal, unit.document.origin())
        return CompiledUnit(_compile(unit, watchdog))
    except InputError as error:
        harmful = bool(source.refusal) or isinstance(error, _TooCostly)
        stand_in = None if unit.is_exception else _stand_in(unit, error, harmful, watchdog)
        return CompiledUnit(stand_in, str(error))


def print_screen(compiled: CompiledUnit, watchdog: Watchdog) -> bytes:
    """Empty after a fault. The policy is enforced all the same, by the gateway."""
    from ostiary.cluster.screen.printing import print_unit  # Serving files needs none of it.

    try:
        with watchdog.compiling(compiled):
            return msgspec.json.encode(print_unit(compiled.product))
    except (Exception, BudgetExceeded):
        logs.error("a screen could not be printed", policy=str(compiled.product and compiled.product.ref))
        return b""


def _compile(unit: Unit, watchdog: Watchdog) -> Policy | PolicyException:
    try:
        with watchdog.compiling(unit):
            product = compile_unit(unit)
            if isinstance(product, Policy):
                product = with_rights(unit, product)
            fault = precompile(product)
    except InputError:
        raise
    except BudgetExceeded as error:
        raise _TooCostly(str(error), unit.document.origin()) from None
    except Exception as error:
        fault = describe_fault(error)
    if fault:
        raise InputError(fault, unit.document.origin())
    return product


def _stand_in(unit: Unit, error: InputError, harmful: bool, watchdog: Watchdog) -> Policy:
    """What broke the compiler may break this too, so less is tried each time."""
    for compiles in (False,) if harmful else (True, False):
        try:
            with watchdog.compiling(unit):
                policy = with_rights(unit, broken_policy(unit, error, compiles=compiles))
                precompile(policy)
                return policy
        except (Exception, BudgetExceeded):
            continue
    return Policy(unit.ref, (), Wording.POLICY, load_error=str(error))
