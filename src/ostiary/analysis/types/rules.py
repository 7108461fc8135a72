"""Goes through the parts of one rule, with the names that each of them can read."""

from collections.abc import Iterable

from msgspec.structs import replace

from ostiary.analysis.types.assertions import check_asserts
from ostiary.analysis.types.names import RuleNames
from ostiary.analysis.types.patterns import check_pattern
from ostiary.analysis.types.survey import Site, Survey
from ostiary.analysis.types.table import OTHER
from ostiary.analysis.types.variants import (
    HOLE,
    STRING,
    UNKNOWN,
    BuiltList,
    BuiltMap,
    Types,
    classes_of,
    flattened,
    items_of,
    text_of,
    union,
    written,
)
from ostiary.analysis.types.writes import check_generated, check_merge, check_operation, check_written
from ostiary.analysis.walk import Tree, find, parts_of
from ostiary.ir.assertions import Asserts
from ostiary.ir.bindings import Binding
from ostiary.ir.comparisons import Comparisons
from ostiary.ir.edits.assignments import ImageParts, KeyedItems, SetAt
from ostiary.ir.edits.patches import KeepingVariables
from ostiary.ir.edits.templates import EditLoop, MergePatch, PatchOperations
from ostiary.ir.effects import MutateExisting, Target
from ostiary.ir.expressions import Cel, Constant, JmesPath
from ostiary.ir.generation import Clone, CloneList, FromData, ObjectTemplate
from ostiary.ir.image_requirements import ImageRequirement
from ostiary.ir.judgements import CheckLoop, Deny, Matches
from ostiary.ir.loops import Iteration
from ostiary.ir.named_objects import NamedObjects
from ostiary.ir.policy import Rule
from ostiary.ir.targets import StoredObjects
from ostiary.ir.validations import Holds, Violations


def check_rule(survey: Survey, rule: Rule) -> None:
    names = RuleNames.of_rule(survey, rule)
    if rule.for_each:
        names.bind((rule.for_each,))
    effect = rule.effect
    # A variable may be about the trigger or about the target, which both go by `object`.
    is_shared = isinstance(effect, MutateExisting) and any(
        each.bind_as == "object" for each in effect.targets
    )
    selects = [each.select for each in effect.targets] if isinstance(effect, MutateExisting) else []
    names.bind(_read_by(rule.bindings, (rule.conditions, selects)) if is_shared else rule.bindings)
    # A webhook's condition is also about other rules' kinds.
    names.assume(each for each in rule.conditions if not each.webhook_only)
    _Parts(survey, names, survey.subject).check(rule.effect)
    _Parts(survey, names.lenient(), survey.subject).check((rule.audit_annotations, rule.properties))


def _read_by(bindings: tuple[Binding, ...], parts: Tree) -> list[Binding]:
    """Leave out the CEL variables that these parts do not read, even through others."""
    read = {name for expression in find(parts, Cel) for name in expression.reads}
    for binding in reversed(bindings):
        if isinstance(binding.value, Cel) and binding.name in read:
            read |= binding.value.reads
    return [each for each in bindings if each.name in read or not isinstance(each.value, Cel)]


class _Parts:
    """`subject` is what patterns are matched with, and what patches are applied to."""

    def __init__(self, survey: Survey, names: RuleNames, subject: Types) -> None:
        self._survey, self._names, self._subject = survey, names, subject

    def check(self, part: Tree) -> None:
        """A node that has no case here is searched for expressions."""
        names = self._names
        match part:
            case Cel():
                names.cel(part)
            case JmesPath():
                names.query(part)
            case Comparisons():
                names.compare(part)
            case Holds():
                names.require(part.test)
                self._leniently(part.computed_message)
            case Deny():
                names.compare(part.conditions)
                self._leniently(part.message)
            case Matches():
                self._matches(part)
            case Asserts():
                check_asserts(self._survey, names, part)
                self._leniently(part.message)
            case Violations():
                from ostiary.analysis.types.rego_reads import RegoTyper

                RegoTyper(self._survey, part.trees[0], Site(part.origin)).check()
            case CheckLoop():
                inner, element = self._loop(part.over, judges=True)
                is_subject = part.element_scope or (
                    part.element_scope is None and classes_of(element) <= {dict}
                )
                subject = element if is_subject else self._subject if part.element_scope is False else UNKNOWN
                _Parts(self._survey, inner, subject).check(part.body)
            case EditLoop():
                _Parts(self._survey, self._loop(part.over)[0], self._subject).check(part.body)
            case ImageRequirement():  # Its variables may be the parts of an image, or the keys of a predicate.
                self._leniently(parts_of(part))
            case KeepingVariables():
                self.check(part.edits)
            case MutateExisting():
                for target in part.targets:
                    self._target(target, part.edits, alone=len(part.targets) == 1)
                if len(part.targets) > 1:
                    self._shared_edits(part)
            case MergePatch() | PatchOperations() | SetAt():
                self._edit(part)
            case FromData() | Clone() | CloneList() if part.over is not None:
                _Parts(self._survey, self._loop(part.over)[0], self._subject).check(replace(part, over=None))
            case FromData() | ObjectTemplate():
                self._generated(part)
            case _:
                self._survey.steps.take()
                for inner_part in parts_of(part):
                    self.check(inner_part)

    def _leniently(self, part: Tree) -> None:
        _Parts(self._survey, self._names.lenient(), self._subject).check(part)

    def _matches(self, check: Matches) -> None:
        self.check(check.slots)
        self._leniently(check.message)
        for at, pattern in enumerate(check.alternatives):
            # A field that nothing has is also a way to write a pattern that always fails.
            site = Site(check.origin, errs=len(check.alternatives) == 1, conditional=True)
            check_pattern(
                self._survey,
                pattern,
                self._subject,
                "the object",
                site.within(at) if check.numbered else site,
            )

    def _loop(self, loop: Iteration, *, judges: bool = False) -> tuple[RuleNames, Types]:
        names = self._names.inner()
        element = flattened(names.query(loop.items)) or UNKNOWN
        names.give(dict.fromkeys(loop.element_names, element) | dict.fromkeys(loop.index_names, ("integer",)))
        names.bind(loop.bindings)
        # A judging loop passes over an element that lacks a key of its preconditions.
        (names.lenient(probing=True) if judges else names).compare(loop.preconditions)
        return names, element

    def _target_types(self, target: Target) -> Types:
        select, table = target.select, self._survey.table
        if isinstance(select, NamedObjects):
            return table.named(
                *(text_of(self._names.query(each)) for each in (select.named.api_version, select.named.kind))
            )
        if isinstance(select, StoredObjects) and not select.beside_trigger:
            return union(table.named(each.api_version, each.resource) for each in select.included) or OTHER
        return self._survey.subject

    def _target(self, target: Target, edits: Tree, *, alone: bool) -> None:
        self.check(target.select)
        types, names = self._target_types(target), self._names.inner().doubtful()
        names.give({target.bind_as: types})
        names.bind(_read_by(target.bindings, (target.conditions, edits)))
        names.assume(target.conditions)
        if alone:
            _Parts(self._survey, names, types).check(edits)

    def _shared_edits(self, effect: MutateExisting) -> None:
        types, names = union(map(self._target_types, effect.targets)), self._names.inner().doubtful()
        names.give({each.name: UNKNOWN for target in effect.targets for each in target.bindings})
        names.give({target.bind_as: types for target in effect.targets})
        _Parts(self._survey, names, types).check(effect.edits)

    def _edit(self, edit: MergePatch | PatchOperations | SetAt) -> None:
        survey, site = self._survey, self._names.site(edit.origin)
        if isinstance(edit, MergePatch):
            slots = [self._names.query(slot) for slot in edit.slots]
            check_merge(survey, edit.patch, self._subject, "the object", slots, site)
        elif isinstance(edit, SetAt):
            self._assignment(edit, site)
        else:
            patch = self._names.query(edit.operations)
            survey.steps.take(len(edit.unquoted) ** 2 // 100)
            for listed in _reread(patch, edit.unquoted):
                for operation, *_ in filter(None, listed.items) if isinstance(listed, BuiltList) else ():
                    if isinstance(operation, BuiltMap):
                        self._operation(operation, site)

    def _operation(self, operation: BuiltMap, site: Site) -> None:
        pointer = text_of(operation.fields.get("path", UNKNOWN))
        steps = check_operation(self._survey, operation, self._subject, site, makes_parents=True)
        if not steps:
            self._survey.excused.update(("written", token) for token in pointer.split("/"))
        elif optional := [key for key, is_optional in steps if is_optional]:
            problem = (
                f'replace at {pointer.replace(HOLE, "*")[:120]} is an error where "{optional[-1]}" is not set'
            )
            self._survey.unguarded(
                site.origin, problem, "use add, or a precondition", optional[-1], ("written", optional[-1])
            )

    def _assignment(self, edit: SetAt, site: Site) -> None:
        types, name = self._subject, "the object"
        for step in edit.location:
            if isinstance(step, KeyedItems):
                types = items_of(types) or UNKNOWN
                self._survey.field(types, step.key, site.lenient)
            else:
                types, name = self._survey.field(types, step, site.lenient).types, step
        if isinstance(edit.value, Constant | ImageParts):
            value = written(edit.value.value) if isinstance(edit.value, Constant) else STRING
            check_written(self._survey, value, types, name, site)

    def _generated(self, creator: FromData | ObjectTemplate) -> None:
        names = self._names
        if isinstance(creator, FromData):
            self.check(creator.named)
            kind = [text_of(names.query(each)) for each in (creator.named.api_version, creator.named.kind)]
            target = self._survey.table.named(*kind)
            check_generated(
                self._survey, names.query(creator.data), Site(creator.data.origin), target, in_yaml=True
            )
            return
        body = written(creator.body)
        self._survey.steps.take(len(creator.placeholders) ** 2 // 100)
        for placeholder in creator.placeholders:
            parts = [names.cel(each) if isinstance(each, Cel) else STRING for each in placeholder.parts]
            body = _with_value(body, placeholder.path, parts[0] if len(parts) == 1 else STRING)
        check_generated(self._survey, body, Site(creator.origin))


def _reread(patch: Types, unquoted: Iterable[tuple[int, ...]]) -> Types:
    """What stands unquoted in a patch is read as YAML once it is filled in, so it may be of any type."""
    for place in unquoted:
        patch = _with_value(patch, place, UNKNOWN)
    return patch


def _with_value(whole: Types, path: tuple[str | int, ...], value: Types) -> Types:
    """A number in the path is a position, in a list or among an object's keys."""
    match whole, path:
        case _, ():
            return value
        case (BuiltList(items),), (int(at), *rest) if at < len(items):
            return (BuiltList((*items[:at], _with_value(items[at], tuple(rest), value), *items[at + 1 :])),)
        case (BuiltMap(fields, open=False),), (step, *rest):
            key = list(fields)[step] if isinstance(step, int) else step
            return (BuiltMap(fields | {key: _with_value(fields.get(key, UNKNOWN), tuple(rest), value)}),)
    return UNKNOWN
