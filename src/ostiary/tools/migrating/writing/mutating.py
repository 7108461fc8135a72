"""A mutate rule as a MutatingPolicy."""

from collections.abc import Iterator

from msgspec.structs import replace

from ostiary.backends.cel.checks.kinds import known_kind
from ostiary.backends.cel.edits.edits import print_edit
from ostiary.backends.cel.edits.pointers import when
from ostiary.backends.cel.text.layout import lay_out
from ostiary.backends.cel.unprintable import Unprintable
from ostiary.ir.context import ContextEntry
from ostiary.ir.edits import Edit
from ostiary.ir.edits.templates import EditEach
from ostiary.ir.effects import Mutate
from ostiary.model.merge_keys import Shape, shape_of
from ostiary.tools.migrating.writing.documents import PolicyDraft
from ostiary.tools.migrating.writing.gates import gates_of, operations_of
from ostiary.tools.migrating.writing.rules import WRITES, RuleSource
from ostiary.tools.migrating.writing.selection import cover_ephemeral_containers
from ostiary.tools.migrating.writing.specs import filled, variables_of, without_autogen


def write_mutating(source: RuleSource, mutate: Mutate) -> Iterator[PolicyDraft]:
    operations = operations_of(source, WRITES)
    if not operations:
        return
    printer, shape = source.printer(operations), _shape(source)
    conditions, guard = gates_of(source, printer, operations)
    patches = [
        when(guard, print_edit(printer, step, shape))
        for edit in mutate.edits
        for step in _in_steps(source, edit)
    ]
    mutations = [
        {"patchType": "JSONPatch", "jsonPatch": {"expression": lay_out(each.text)}} for each in patches
    ]
    constraints, annotations = source.matched.constraints(operations), source.annotations(printer)
    variables = variables_of(printer)
    cover_ephemeral_containers(constraints, [conditions, variables, mutations])
    spec = {
        **source.settings(),
        **without_autogen(constraints),
        "matchConstraints": constraints,
        "matchConditions": conditions,
        "variables": variables,
        "mutations": mutations,
        "auditAnnotations": annotations,
    }
    yield PolicyDraft("MutatingPolicy", filled(spec))


def _in_steps(source: RuleSource, edit: Edit) -> list[Edit]:
    """Each loop sees what the last one left. Context entries do not, so with them all go as one patch."""
    if not isinstance(edit, EditEach):
        return [edit]
    if not any(isinstance(each.value, ContextEntry) for each in source.rule.bindings):
        return [replace(edit, loops=(loop,)) for loop in edit.loops]
    lists = [loop.over.items.tree for loop in edit.loops]
    if any(lists.count(each) > 1 for each in lists):
        raise Unprintable("two loops over one list are not converted in a rule with a context", edit.origin)
    return [edit]


def _shape(source: RuleSource) -> Shape:
    """Kinds that share a patch share the fields that it is about, so the first known one tells how they merge."""
    known = next(
        filter(None, (known_kind(source.found.schemas, kind) for kind in source.matched.kinds)), None
    )
    return shape_of(known.resource.api_version, known.resource.kind) if known else shape_of("", "")
