"""How the printer refuses a node: with the reason, and the place where the node was written."""

from collections.abc import Iterator
from contextlib import contextmanager

from ostiary.model.errors import InputError, Origin


class Unprintable(InputError):
    """There is no CEL that is known to do the same."""


@contextmanager
def printing(origin: Origin) -> Iterator[None]:
    """Give this place to a refusal that has no nearer one."""
    try:
        yield
    except Unprintable as error:
        if error.origin != Origin():
            raise
        raise Unprintable(error.problem, origin) from None
