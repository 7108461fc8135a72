"""What the printed CEL may rely on in the program that will run it."""

from functools import cache

from msgspec import Struct

from ostiary.backends.cel.text.code import Code
from ostiary.backends.cel.text.syntax import functions_in, nodes_of
from ostiary.backends.cel.unprintable import Unprintable
from ostiary.lang.cel.declarations import combined
from ostiary.lang.cel.environment import KYVERNO, PATCHES


class Destination(Struct, frozen=True):
    libraries: tuple[str, ...]  # as in a CEL Environment
    has_variables: bool = True  # if not, a context entry is written out wherever it is read
    object: str = "object"
    old_object: str = "oldObject"
    namespace_object: str | None = "namespaceObject"
    confined: bool = False  # its lookups name no namespace, and reach only the policy's own

    def checked(self, code: Code) -> Code:
        """Refuse code that needs a library which is not there."""
        if lacking := _lacking(self.libraries):
            for name in functions_in(nodes_of(code)):
                if name in lacking or name.partition(".")[0] in lacking:
                    raise Unprintable(f"it needs {name}(), which the CEL there does not have")
        return code


@cache
def _lacking(libraries: tuple[str, ...]) -> frozenset[str]:
    """The functions of the other libraries that the printer uses, and their values with methods, like `http`."""
    others = combined(tuple(each for each in KYVERNO + PATCHES if each not in libraries))
    return frozenset((*others.functions, *others.constants))
