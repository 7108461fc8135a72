"""Exceptions count only from the namespaces that an administrator has named."""

from collections.abc import Iterable

from ostiary.dialects.units import Unit
from ostiary.model import wildcard


def counts_from(unit: Unit, patterns: Iterable[str]) -> bool:
    """A policy counts from anywhere."""
    return not unit.is_exception or any(wildcard.matches(pattern, unit.ref.namespace) for pattern in patterns)


def idle_exception(unit: Unit) -> str:
    """The warning about one that does not count."""
    return (
        f'this exception has no effect: exceptions do not count in namespace "{unit.ref.namespace}"; '
        "see --exception-namespace"
    )
