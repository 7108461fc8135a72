"""Exceptions count only from the namespaces that an administrator has named."""

from collections.abc import Iterable, Sequence

from ostiary.dialects.units import Unit
from ostiary.model import wildcard

DEFAULT_NAMESPACE = "ostiary"  # where they count in an installation with the default flags


def counts_from(unit: Unit, patterns: Iterable[str]) -> bool:
    """A policy counts from anywhere."""
    return not unit.is_exception or any(wildcard.matches(pattern, unit.ref.namespace) for pattern in patterns)


def idle_exception(unit: Unit) -> str:
    """The warning about one that does not count."""
    return (
        f'this exception has no effect: exceptions do not count in namespace "{unit.ref.namespace}"; '
        "see --exception-namespace"
    )


def home_for(namespace: str, patterns: Sequence[str]) -> str:
    """Where to put an exception for an object of this namespace, so that it counts. Empty if none is known."""
    named = (pattern for pattern in patterns if not wildcard.has_wildcard(pattern))
    for candidate in filter(None, (namespace, *named, DEFAULT_NAMESPACE)):
        if any(wildcard.matches(pattern, candidate) for pattern in patterns):
            return candidate
    return ""
