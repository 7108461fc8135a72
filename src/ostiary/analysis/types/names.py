"""The names that a rule's expressions can read, and what its conditions have made sure of."""

from collections import ChainMap
from collections.abc import Iterable, Mapping
from copy import copy

from msgspec.structs import replace

from ostiary.analysis.types import given
from ostiary.analysis.types.cel_types import CelTyper
from ostiary.analysis.types.comparisons import Side, check_condition
from ostiary.analysis.types.guards import Evaluated, FieldPath, Paths, with_parents
from ostiary.analysis.types.presence import TEMPLATE_LABELS
from ostiary.analysis.types.queries import QueryTyper
from ostiary.analysis.types.survey import KINDS_TOLD_APART, Site, Survey
from ostiary.analysis.types.variants import STRING, UNKNOWN, Types, text_of, union
from ostiary.analysis.walk import find
from ostiary.ir.bindings import Binding, Condition, Expression
from ostiary.ir.built_ins import ObjectImages, ServiceAccountPart
from ostiary.ir.comparisons import Comparisons
from ostiary.ir.context import ApiLookup, Authored, ConfigMapLookup, ContextEntry
from ostiary.ir.expressions import Cel, JmesPath
from ostiary.ir.inputs import NamespaceOrName, Params, RequestSubject, WithTemplateMetadata
from ostiary.ir.match import Annotations, Labels, leaves
from ostiary.ir.policy import Rule
from ostiary.lang.jmespath import tree as jmespath
from ostiary.model.errors import Origin

_NAMESPACE: Types = ("core.v1.Namespace",)
_NAME_LABEL = ("metadata", "labels", "kubernetes.io/metadata.name")


class RuleNames:
    def __init__(self, survey: Survey, read: set[str] | None, present: Paths) -> None:
        """`read` has the names that some expression reads, or is None if that cannot be told."""
        self._survey, self._read, self._present = survey, read, present
        self._values: ChainMap[str, Evaluated] = ChainMap()
        self._types: ChainMap[str, Types] = ChainMap()
        self._errs, self._probes, self._conditional = True, False, False

    @classmethod
    def of_rule(cls, survey: Survey, rule: Rule) -> "RuleNames":
        parts = rule.bindings, rule.conditions, rule.effect
        queried = jmespath.names_read(*(each.tree for each in find(parts, JmesPath)))
        read = None if queried is None else set(queried).union(*(each.reads for each in find(parts, Cel)))
        present: list[FieldPath] = [("namespaceObject", *_NAME_LABEL)]
        if survey.subject == _NAMESPACE:
            present += [(name, *_NAME_LABEL) for name in ("object", "oldObject")]
        for leaf in leaves(rule.match):
            if isinstance(leaf, Labels):
                present += [("object", "metadata", "labels", each.key) for each in leaf.selector.requirements]
            elif isinstance(leaf, Annotations):
                present += [("object", "metadata", "annotations", key) for key, _ in leaf.pairs]
        survey.probed.update(key for path in present if path[0] == "object" for key in path[2:])
        present.append(("object", *TEMPLATE_LABELS))
        names = cls(survey, read, frozenset().union(*map(with_parents, present)))
        names._values.update(
            object=Evaluated(survey.subject, ("object",)),
            oldObject=Evaluated(survey.subject, ("oldObject",)),
            request=Evaluated((given.REQUEST,), ("request",)),
            namespaceObject=Evaluated(_NAMESPACE, ("namespaceObject",)),
        )
        return names

    def inner(self) -> "RuleNames":
        names = copy(self)
        names._values, names._types = self._values.new_child(), self._types.new_child()
        return names

    def lenient(self, *, probing: bool = False) -> "RuleNames":
        """For a place where an error does no harm, such as a message."""
        names = copy(self)
        names._errs, names._probes = False, probing
        return names

    def doubtful(self) -> "RuleNames":
        """For a place that is reached only now and then."""
        names = copy(self)
        names._conditional = True
        return names

    def site(self, origin: Origin) -> Site:
        return Site(origin, self._errs, self._conditional, self._probes)

    def give(self, types: Mapping[str, Types]) -> None:
        self._types.update(types)
        self._values.update({name: Evaluated(each, (name,)) for name, each in types.items()})

    def bind(self, bindings: Iterable[Binding]) -> None:
        """A value is computed only when it is read, and so may be meant for other kinds."""
        for binding in bindings:
            name, value = binding.name, binding.value
            names = copy(self)
            names._errs = self._errs and (self._read is None or name in self._read)
            names._conditional = True
            if isinstance(value, Cel):
                found = names._evaluate(value)
                self._values[name] = replace(found, path=found.path or (name,))
            elif isinstance(value, RequestSubject):
                if name != "object":
                    self._types[name] = self._survey.subject
                    self._values[name] = Evaluated(self._survey.subject, ("object",))
            elif not isinstance(value, WithTemplateMetadata | NamespaceOrName):
                self.give({name: names._given(value)})

    def _given(self, value: Expression) -> Types:
        match value:
            case ContextEntry():
                return self._entry(value)
            case Params():
                return self._survey.table.named(value.api_version, value.kind)
            case ObjectImages():
                return ("{}{}" + given.IMAGE,) if value.extractors else (given.IMAGES,)
            case ServiceAccountPart():
                return STRING
        for expression in find(value, Cel):
            self.lenient().cel(expression)
        return UNKNOWN

    def _entry(self, entry: ContextEntry) -> Types:
        names = self.lenient(probing=True) if entry.default else self
        parts = [names.query(each) for each in find(entry.source, JmesPath)]
        found = UNKNOWN
        if isinstance(entry.source, Authored | JmesPath):
            found = parts[0]
        elif isinstance(entry.source, ConfigMapLookup):
            found = ("core.v1.ConfigMap",)
        elif isinstance(entry.source, ApiLookup) and entry.source.method == "GET":
            found = self._survey.table.at_path(text_of(parts[0]))
        if entry.search:
            found = names.query(entry.search, found)
        defaults = [self.query(each) for each in find(entry.default, JmesPath)]
        return UNKNOWN if "." in entry.name else union((found, *defaults))

    def assume(self, conditions: Iterable[Condition]) -> None:
        """Check a rule's conditions. One that is false outweighs another's error, so each guards all."""
        tests = [each.test for each in conditions]
        found = [self._evaluate(test, is_test=True) for test in tests if isinstance(test, Cel)]
        self._present = self._present.union(*(each.if_true for each in found))
        for each in found:
            self._note_needs(each)
        for test in tests:
            if isinstance(test, Comparisons):
                self.compare(test)

    def require(self, test: Cel) -> None:
        """Check a validation. Where it fails, what the later ones do no longer matters."""
        found = self._evaluate(test, is_test=True)
        self._note_needs(found)
        self._present |= found.if_true

    def cel(self, expression: Cel) -> Types:
        found = self._evaluate(expression)
        self._note_needs(found)
        return found.types

    def _evaluate(self, expression: Cel, *, is_test: bool = False) -> Evaluated:
        self._survey.steps.take(len(expression.source) // 4)  # for parsing it
        # Which branch is taken may depend on a value's type, and that is not followed.
        site = Site(expression.origin, self._errs and "type(" not in expression.source, self._conditional)
        typer = CelTyper(self._survey, expression, self._values)
        return (typer.test if is_test else typer.value)(expression.tree, site)

    def _note_needs(self, found: Evaluated) -> None:
        needs = found.given(self._present).needs if self._errs else {}
        for path, need in needs.items():
            if not any(path[:end] in needs for end in range(len(path))):
                excuses = [("written", path[-1]), *([KINDS_TOLD_APART] if need.partial else [])]
                self._survey.unguarded(need.origin, need.problem, need.remedy, *excuses)
        self._present = self._present.union(needs)  # Each is told once.

    def query(self, query: JmesPath, current: Types = UNKNOWN) -> Types:
        return QueryTyper(self._survey, self._types, self.site(query.origin)).types_of(query.tree, current)

    def compare(self, conditions: Comparisons) -> None:
        """The first comparison that decides ends the rest."""
        names = copy(self)
        for each in conditions.any + conditions.all:
            key, value = (Side(names.query(side), _source(side.tree)) for side in (each.key, each.value))
            check_condition(self._survey, key, each.operator, value, Site(each.origin, self._errs))
            if each.message:
                self.lenient().query(each.message)
            names._conditional = True


def _source(node: jmespath.Node) -> str:
    return node.source[:120] if isinstance(node, jmespath.Variable) else ""
