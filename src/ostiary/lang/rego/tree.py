"""Rego's syntax tree. `at` is an offset into the module's text."""

from collections.abc import Iterator
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import astuple

from ostiary.model.values import Json


class Node(Struct, frozen=True):
    at: int


class Scalar(Node, frozen=True):
    value: Json


class Var(Node, frozen=True):
    name: str


class Ref(Node, frozen=True):
    """`head.a[b]`. A step that holds an unbound variable iterates."""

    head: "Term"
    path: "tuple[Term, ...]"


class Array(Node, frozen=True):
    items: "tuple[Term, ...]"


class Set(Node, frozen=True):
    items: "tuple[Term, ...]"


class Object(Node, frozen=True):
    pairs: "tuple[tuple[Term, Term], ...]"


class Call(Node, frozen=True):
    """A call or an operator. Once names are resolved, a rule's name starts with `data`."""

    name: tuple[str, ...]
    arguments: "tuple[Term, ...]"


class Comprehension(Node, frozen=True):
    """`head` is one term, or for an object its key and its value."""

    kind: str  # array, set or object
    head: "tuple[Term, ...]"
    body: "Body"


Term: TypeAlias = Scalar | Var | Ref | Array | Set | Object | Call | Comprehension


class Unify(Node, frozen=True):
    """`left = right`, or with `declares`, `left := right`."""

    left: Term
    right: Term
    declares: bool = False


class Declare(Node, frozen=True):
    """`some x, y`."""

    names: tuple[Var, ...]


class Iterate(Node, frozen=True):
    """`some key, value in domain`."""

    key: Term | None
    value: Term
    domain: Term


class Every(Node, frozen=True):
    key: Term | None
    value: Term
    domain: Term
    body: "Body"


class Literal(Node, frozen=True):
    """One line of a body."""

    expression: Term | Unify | Declare | Iterate | Every
    negated: bool = False
    replacements: tuple[tuple[Term, Term], ...] = ()  # `with target as value`


Body: TypeAlias = tuple[Literal, ...]


class Branch(Struct, frozen=True):
    value: Term
    body: Body


class Definition(Node, frozen=True):
    """One rule as written. Branches after the first are its `else`s.

    `path` is the constant start of the head, and `keys` the rest of it.
    """

    path: tuple[str, ...]
    branches: tuple[Branch, ...]
    keys: tuple[Term, ...] = ()
    parameters: tuple[Term, ...] | None = None  # None unless it is a function
    is_set: bool = False
    is_default: bool = False


class Source(Struct, frozen=True):
    """One module."""

    text: str
    package: tuple[str, ...]
    imports: dict[str, tuple[str, ...]]
    definitions: tuple[Definition, ...]


def children(node: object) -> tuple[object, ...]:
    if isinstance(node, tuple):
        return node
    return astuple(node) if isinstance(node, Struct) and not isinstance(node, Scalar) else ()


def variables(node: object, *, closures: bool) -> Iterator[Var]:
    """Yield the variables under a node; with `closures`, those of nested bodies too."""
    if isinstance(node, Var):
        yield node
    elif isinstance(node, Every) and not closures:
        yield from variables(node.domain, closures=False)
    elif closures or not isinstance(node, Comprehension):
        for child in children(node):
            yield from variables(child, closures=closures)


def strings_in(node: object) -> Iterator[str]:
    if isinstance(node, Scalar) and isinstance(node.value, str):
        yield node.value
    for child in children(node):
        yield from strings_in(child)


def constant_path(term: Term) -> tuple[str, ...] | None:
    """Return the parts of `a.b["c"]`, or None if any is not a name or a string."""
    if isinstance(term, Var):
        return (term.name,)
    if isinstance(term, Ref) and isinstance(term.head, Var):
        names = leading_names(term.path)
        return (term.head.name, *names) if len(names) == len(term.path) else None
    return None


def leading_names(path: tuple[Term, ...]) -> tuple[str, ...]:
    names = []
    for step in path:
        if not (isinstance(step, Scalar) and isinstance(step.value, str)):
            break
        names.append(step.value)
    return tuple(names)
