"""Which requests a rule is about, as plain data."""

from collections.abc import Iterator
from typing import TypeAlias

from msgspec import Struct

from ostiary.model.selectors import Selector


class _Node(Struct, frozen=True, tag=True, cache_hash=True):
    pass


class Kind(_Node, frozen=True):
    """A kind, or a subresource of it (`Pod`, `exec`). Each part may hold wildcards.

    The subresource `*` covers the resource itself too.
    """

    group: str
    version: str
    kind: str
    subresource: str = ""


class Resources(_Node, frozen=True):
    """Resources as a webhook rule lists them: `pods`, `pods/exec`, `*`, `*/*`."""

    groups: tuple[str, ...]
    versions: tuple[str, ...]
    resources: tuple[str, ...]


class Operations(_Node, frozen=True):
    """One of these operations, or any for `*`."""

    operations: tuple[str, ...]


class Scoped(_Node, frozen=True):
    """Only namespaced objects, or only cluster-scoped ones."""

    namespaced: bool


class Unconverted(_Node, frozen=True):
    """The client asked in the API version that the review is in (`matchPolicy: Exact`)."""


class Names(_Node, frozen=True):
    """One of these names. With `wildcards`, an object with no name yet goes by its generateName."""

    names: tuple[str, ...]
    wildcards: bool = False


class Namespaces(_Node, frozen=True):
    """In one of these namespaces, which may hold wildcards. A Namespace is in itself."""

    patterns: tuple[str, ...]


class Labels(_Node, frozen=True):
    """The object's labels are selected; with `or_old`, the old object's may be instead."""

    selector: Selector
    or_old: bool = False


class Annotations(_Node, frozen=True):
    """For each wildcard pair of key and value, the object has such an annotation."""

    pairs: tuple[tuple[str, str], ...]


class NamespaceLabels(_Node, frozen=True):
    """The namespace's labels are selected. A Namespace goes by its own labels.

    For any other cluster-scoped object the answer is `if_cluster_scoped`.
    """

    selector: Selector
    if_cluster_scoped: bool = True


class Subjects(_Node, frozen=True):
    """The user has one of these names or groups, which may hold wildcards."""

    usernames: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()


class Roles(_Node, frozen=True):
    """The user is bound to one of these roles (`namespace:name`) or cluster roles."""

    roles: tuple[str, ...] = ()
    cluster_roles: tuple[str, ...] = ()


class AllOf(_Node, frozen=True):
    parts: "tuple[Match, ...]"


class AnyOf(_Node, frozen=True):
    parts: "tuple[Match, ...]"


class Not(_Node, frozen=True):
    part: "Match"


class NewOrOld(_Node, frozen=True):
    """The part holds of the object, or on an UPDATE of the old object."""

    part: "Match"


Match: TypeAlias = (
    Kind
    | Resources
    | Operations
    | Scoped
    | Unconverted
    | Names
    | Namespaces
    | Labels
    | Annotations
    | NamespaceLabels
    | Subjects
    | Roles
    | AllOf
    | AnyOf
    | Not
    | NewOrOld
)

EVERYTHING: Match = AllOf(())
NOTHING: Match = AnyOf(())


def leaves(match: Match, *, excluded: bool = False) -> Iterator[Match]:
    """The tests that a Match is made of; those under a Not only with `excluded`."""
    match match:
        case AllOf(parts) | AnyOf(parts):
            for part in parts:
                yield from leaves(part, excluded=excluded)
        case Not(part) | NewOrOld(part):
            if excluded or isinstance(match, NewOrOld):
                yield from leaves(part, excluded=excluded)
        case _:
            yield match
