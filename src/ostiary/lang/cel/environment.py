"""What an expression may name: variables, and libraries of functions."""

from collections.abc import Iterable

from msgspec import Struct

# A library is a module under `libraries` that has a `LIBRARY`; `declarations` says how to write one.
OPERATORS = ("operators",)
LANGUAGE = ("conversions", "strings", "formatting", "regexes", "lists", "mathematics", "optionals", "times")
KUBERNETES: tuple[str, ...] = (
    "kubernetes.quantities",
    "kubernetes.urls",
    "kubernetes.networks",
    "kubernetes.semvers",
    "kubernetes.formats",
    "kubernetes.authorizer",
)
PATCHES = ("kubernetes.patches",)  # Object{...}, JSONPatch{...} and jsonpatch.escapeKey
KYVERNO = (
    *KUBERNETES,
    "kyverno.resources",
    "kyverno.http",
    "kyverno.images",
    "kyverno.encodings",
    "kyverno.computations",
)
GENERATOR = ("kyverno.generator",)
VERIFICATION = ("kyverno.verification",)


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
