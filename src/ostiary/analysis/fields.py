"""The fields of the object that a rule's result can depend on, once the rule has matched."""

from collections.abc import Iterator

from ostiary.analysis.paths import ValuePath
from ostiary.analysis.reads import paths_read
from ostiary.analysis.walk import Tree, find
from ostiary.ir.built_ins import ServiceAccountPart
from ostiary.ir.comparisons import Comparisons
from ostiary.ir.context import Authored, ContextEntry, EntryLookup
from ostiary.ir.effects import Validate
from ostiary.ir.expressions import Cel, Constant, JmesPath
from ostiary.ir.inputs import AnnotationText, Grants, Params, WithTemplateMetadata
from ostiary.ir.judgements import Deny, ForEach, Matches
from ostiary.ir.node import Node
from ostiary.ir.validations import Holds
from ostiary.lang.pattern.tree import Fields, Pattern

WHOLE_OBJECT: ValuePath = ()

_OBJECTS = (("object",), ("oldObject",), ("request", "object"), ("request", "oldObject"))
# These read the object only through their expressions. Any other node, a new one too, may read all of it.
_READ_NOTHING_THEMSELVES = (
    Validate
    | Holds
    | Deny
    | ForEach
    | Comparisons
    | Constant
    | Cel
    | JmesPath
    | ContextEntry
    | Authored
    | EntryLookup
    | ServiceAccountPart
    | AnnotationText
    | Grants
    | Params
    | WithTemplateMetadata
)


def may_read_field(root: Tree, *field: str) -> bool:
    """Tell whether rules or an exception may read a field, a part of it, or something that holds it."""
    return any(read[: len(field)] == field[: len(read)] for read in fields_read(root))


def fields_read(root: Tree) -> frozenset[ValuePath]:
    """Paths in the object or the old object. Anything below one may be read, and none is below another."""
    paths = {
        path[len(start) :]
        for path in paths_read(root)
        for start in _OBJECTS
        if path[: len(start)] == start[: len(path)]
    }
    for node in find(root, Node):
        if isinstance(node, Matches):
            paths.update(path for pattern in node.alternatives for path in _matched_paths(pattern))
        elif not isinstance(node, _READ_NOTHING_THEMSELVES):
            paths.add(WHOLE_OBJECT)
    return frozenset(path for path in paths if not any(path[:end] in paths for end in range(len(path))))


def _matched_paths(pattern: Pattern, path: ValuePath = ()) -> Iterator[ValuePath]:
    entries = pattern.first + pattern.anchored + pattern.plain if isinstance(pattern, Fields) else ()
    if not entries or any(entry.wild for entry in entries):
        yield path
        return
    for entry in entries:
        yield from _matched_paths(entry.pattern, (*path, entry.key))
