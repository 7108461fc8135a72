"""What an expression may name: variables, and libraries of functions."""

from collections.abc import Iterable

from msgspec import Struct


def _libraries(package: str, modules: str) -> tuple[str, ...]:
    return tuple(f"ostiary.lang.cel.libraries.{package}{module}" for module in modules.split())


# A library is the import path of a module that has a `LIBRARY`; `declarations` says how to write one.
OPERATORS = _libraries("", "operators")
LANGUAGE = _libraries("", "conversions strings formatting regexes lists mathematics optionals times")
KUBERNETES = _libraries("kubernetes.", "quantities urls networks semvers formats authorizer")
PATCHES = _libraries("kubernetes.", "patches")  # Object{...}, JSONPatch{...} and jsonpatch.escapeKey
KYVERNO = KUBERNETES + _libraries("kyverno.", "resources http images encodings computations")
GENERATOR = _libraries("kyverno.", "generator")


class Environment(Struct, frozen=True):
    """`names` are scope names, such as `object` and `variables.replicas`.

    The language's own functions and its extensions are always there; `libraries` adds to them.
    """

    names: frozenset[str] = frozenset()
    libraries: tuple[str, ...] = KUBERNETES
    checked: bool = True  # when not, unknown names and wrong types are errors only if they are reached
    strict_presence: bool = False  # `has` and `.?` fail on null and scalars; the API server's do not

    def with_names(self, names: Iterable[str]) -> "Environment":
        return Environment(self.names.union(names), self.libraries, self.checked, self.strict_presence)
