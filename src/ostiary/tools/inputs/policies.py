"""Reads and compiles the policies that an offline command is given."""

from collections.abc import Callable, Iterable

from msgspec import Struct

from ostiary.dialects.compiler import compile_unit
from ostiary.dialects.units import Unit, sort_documents
from ostiary.documents.document import Document
from ostiary.ir.policy import Policy, PolicyException
from ostiary.model.errors import InputError, Origin
from ostiary.model.result import PolicyRef
from ostiary.tools.inputs.resources import Warn


class LoadedPolicies(Struct, frozen=True):
    """Policies in the order in which they were given."""

    policies: list[Policy]
    exceptions: list[PolicyException]
    units: dict[Origin, Unit]  # by the origin of each policy and exception
    objects: list[Document]  # what the same files hold besides, such as parameters and CRDs


def load_policies(
    documents: Iterable[Document], warn: Warn, on_fault: Callable[[Unit, InputError], None] | None = None
) -> LoadedPolicies:
    """Compile documents. One that does not compile raises InputError, or goes to `on_fault`."""
    found = sort_documents(documents)
    loaded = LoadedPolicies([], [], {}, found.objects)
    for warning in found.warnings:
        warn(warning)
    for unit in found.units:
        try:
            compiled = compile_unit(unit)
        except InputError as error:
            if on_fault is None:
                raise
            on_fault(unit, error)
            continue
        loaded.units[compiled.origin] = unit
        if isinstance(compiled, PolicyException):
            loaded.exceptions.append(compiled)
        else:
            loaded.policies.append(compiled)
        for warning in compiled.warnings:
            warn(f"{compiled.origin}: {warning}")
    return loaded


def warn_of_namesakes(policies: Iterable[Policy], warn: Warn) -> None:
    firsts: dict[PolicyRef, Policy] = {}
    for policy in policies:
        if (first := firsts.setdefault(policy.ref, policy)) is not policy:
            place = Origin(first.origin.file, first.origin.line)
            warn(f"{policy.origin}: is also defined at {place}; both run here, but a cluster holds only one")
