"""What an expression may name: variables, and libraries of functions."""

from collections.abc import Iterable

from msgspec import Struct

_HERE = "ostiary.lang.cel.libraries."

# A library is the import path of a module that has `LIBRARY = Library()`; see `declarations`.
KUBERNETES = tuple(_HERE + name for name in ("authorizer",))
PATCHES = (_HERE + "patches",)  # Object{...}, JSONPatch{...} and jsonpatch.escapeKey
KYVERNO = tuple(_HERE + name for name in ("kyverno",))
GENERATOR = (_HERE + "generator",)


class Environment(Struct, frozen=True):
    """`names` are scope names, such as `object` and `variables.replicas`.

    The language's own functions and its extensions are always there; `libraries` adds to them.
    """

    names: frozenset[str] = frozenset()
    libraries: tuple[str, ...] = KUBERNETES

    def with_names(self, names: Iterable[str]) -> "Environment":
        return Environment(self.names.union(names), self.libraries)
