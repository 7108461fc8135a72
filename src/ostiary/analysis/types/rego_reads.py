"""Follows the reviewed object through Rego's references, assignments, rules and functions.

What is missing is undefined in Rego, never an error, so nothing that is found here is certain.
"""

from collections.abc import Sequence
from typing import TypeAlias

from ostiary.analysis.types import given
from ostiary.analysis.types.comparisons import Side, check_equality
from ostiary.analysis.types.survey import Site, Survey
from ostiary.analysis.types.variants import (
    UNKNOWN,
    BuiltMap,
    Types,
    classes_of,
    items_of,
    list_of,
    union,
    values_of,
    written,
)
from ostiary.lang.rego import tree

Bound: TypeAlias = dict[str, Types]

_INPUT: Types = (BuiltMap({"review": (given.REVIEW,), "parameters": UNKNOWN}, open=True),)
_MAX_CALL_DEPTH = 12


class RegoTyper:
    """Only rules of the first module are followed. A function is checked with the arguments of each call."""

    def __init__(self, survey: Survey, source: tree.Source, site: Site) -> None:
        self._survey, self._site = survey, site.probing
        self._definitions: dict[str, list[tree.Definition]] = {}
        for definition in source.definitions:
            if len(definition.path) == 1:
                self._definitions.setdefault(definition.path[0], []).append(definition)
        self._results: dict[tuple[str, tuple[Types, ...]], Types] = {}
        self._depth = 0
        # By its place in the text, each field that is read, with all that it is read from.
        self._reads: dict[tuple[int, str], list[Types]] = {}

    def check(self) -> None:
        self._rule("violation", ())
        for (_, name), holders in self._reads.items():
            self._survey.field(union(holders), name, self._site)

    def _rule(self, name: str, arguments: tuple[Types, ...]) -> Types:
        if (name, arguments) not in self._results and self._depth < _MAX_CALL_DEPTH:
            self._results[name, arguments] = UNKNOWN
            self._depth += 1
            found = [self._definition(each, arguments) for each in self._definitions.get(name, ())]
            self._depth -= 1
            self._results[name, arguments] = union(found) or UNKNOWN
        return self._results.get((name, arguments), UNKNOWN)

    def _definition(self, definition: tree.Definition, arguments: Sequence[Types]) -> Types:
        found = []
        for branch in definition.branches:
            pairs = zip(definition.parameters or (), arguments, strict=False)
            bound = {each.name: types for each, types in pairs if isinstance(each, tree.Var)}
            self._body(branch.body, bound)
            head = [self._term(each, bound) for each in (*definition.keys, branch.value)]
            is_set = definition.is_set and not definition.keys
            found.append(list_of(head[0]) if is_set else UNKNOWN if definition.keys else head[0])
        return union(found)

    def _body(self, body: tree.Body, bound: Bound) -> None:
        for literal in body:
            if literal.replacements:
                continue
            match literal.expression:
                case tree.Unify(left=tree.Var(name=name), right=right):
                    bound[name] = self._term(right, bound)
                case tree.Declare(names=names):
                    bound.update((each.name, UNKNOWN) for each in names)
                case tree.Iterate() | tree.Every() as loop:
                    inner = dict(bound) if isinstance(loop, tree.Every) else bound
                    members = _members(self._term(loop.domain, bound))
                    inner.update((each.name, UNKNOWN) for each in tree.variables(loop.key, closures=False))
                    if isinstance(loop.value, tree.Var):
                        inner[loop.value.name] = members
                    self._body(loop.body if isinstance(loop, tree.Every) else (), inner)
                case other:
                    self._term(other, bound)

    def _term(self, term: object, bound: Bound) -> Types:
        self._survey.steps.take()
        match term:
            case tree.Scalar(value=value):
                return written(value)
            case tree.Var(name=name):
                return bound.get(name) or (_INPUT if name == "input" else self._rule(name, ()))
            case tree.Ref(head=head, path=path):
                types = self._term(head, bound)
                for step in path:
                    types = self._step(types, step, bound)
                return types
            case tree.Comprehension(kind=kind, head=heads, body=body):
                inner = dict(bound)
                self._body(body, inner)
                parts = [self._term(each, inner) for each in heads]
                return UNKNOWN if kind == "object" else list_of(parts[0])
            case tree.Call():
                return self._call(term, bound)
        for child in tree.children(term):
            self._term(child, bound)
        return UNKNOWN

    def _step(self, types: Types, step: tree.Term, bound: Bound) -> Types:
        is_list = list in classes_of(types)
        if isinstance(step, tree.Scalar) and isinstance(step.value, str) and not is_list:
            self._reads.setdefault((step.at, step.value), []).append(types)
            return self._survey.types_under(types, step.value)
        if isinstance(step, tree.Var) and step.name not in bound:
            # Over a set this is the member, and over a list its position.
            is_set = is_list and not any(isinstance(each, str) for each in types)
            bound[step.name] = _members(types) if is_set and step.name != "_" else UNKNOWN
        elif not isinstance(step, tree.Var):
            self._term(step, bound)
        return _members(types)

    def _call(self, call: tree.Call, bound: Bound) -> Types:
        arguments = tuple(self._term(each, bound) for each in call.arguments)
        match call.name, call.arguments:
            case (name,), _ if name in self._definitions:
                return self._rule(name, arguments)
            case ("object", "get"), (_, tree.Scalar(value=str()) as key, _):
                return union((self._step(arguments[0], key, bound), arguments[2]))
            case (("equal" | "neq"),), (tree.Ref(path=(*_, tree.Scalar(value=str(key)))), tree.Scalar()):
                check_equality(self._survey, Side(arguments[0], key), Side(arguments[1]), self._site)
        return UNKNOWN


def _members(types: Types) -> Types:
    return union((items_of(types), values_of(types))) or UNKNOWN
