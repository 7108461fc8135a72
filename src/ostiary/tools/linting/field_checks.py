"""Finds the fields that CEL expressions read and that none of the matched kinds has."""

import re
from collections.abc import Iterator
from typing import TypeAlias

from ostiary.analysis.schemas import ANY, Schemas
from ostiary.analysis.walk import find
from ostiary.documents.fields import suggest
from ostiary.ir.effects import MutateExisting
from ostiary.ir.expressions import Cel
from ostiary.ir.match import AnyOf, Match
from ostiary.ir.policy import Policy, Rule
from ostiary.lang.cel.macros import MACROS
from ostiary.lang.cel.tree import (
    Call,
    Index,
    ListLiteral,
    Literal,
    Name,
    Node,
    ObjectLiteral,
    Operation,
    Select,
    children,
)
from ostiary.model.errors import Origin
from ostiary.tools.linting.problems import Problem
from ostiary.tools.linting.reach import WHOLE, can_hold, is_unknown, known_kinds, named_routes
from ostiary.tools.linting.written import written_rules

Types: TypeAlias = frozenset[str]  # what a value may be; with ANY among them, nothing is known
Names: TypeAlias = dict[str, Types]

_UNKNOWN: Types = frozenset((ANY,))
_ESCAPED_KEYWORD = re.compile(r"__([a-z]+)__")


def check_fields(policy: Policy, schemas: Schemas) -> Iterator[Problem]:
    if policy.triggers.payload:
        return
    # Rules may share their expressions, as those for a native policy's bindings do.
    sharing: dict[tuple[Origin, ...], list[Rule]] = {}
    for rule in written_rules(policy):
        if not isinstance(rule.effect, MutateExisting):  # There `object` is not of the kinds that it matches.
            sharing.setdefault(tuple(each.origin for each in _expressions(rule)), []).append(rule)
    for origins, rules in sharing.items():
        if origins:
            yield from _check_rule(rules[0], AnyOf(tuple(rule.match for rule in rules)), schemas)


def _expressions(rule: Rule) -> Iterator[Cel]:
    """Variables come before all that may read them. A webhook's condition is also about other rules' kinds."""
    conditions = [each for each in rule.conditions if not each.webhook_only]
    return find((rule.bindings, conditions, rule.effect, rule.audit_annotations), Cel)


def _check_rule(rule: Rule, match: Match, schemas: Schemas) -> Iterator[Problem]:
    routes = [route for route in named_routes(match) if can_hold(match, route)]
    if any(is_unknown(route, schemas) for route in routes):
        return
    kinds = known_kinds(match, schemas, WHOLE if any(route.subresource for route in routes) else ("",))
    subject = frozenset(kind.type_name for kind in kinds) or _UNKNOWN
    owners = " or ".join(sorted({kind.resource.kind for kind in kinds}))
    names = {"object": subject, "oldObject": subject, "namespaceObject": frozenset(("core.v1.Namespace",))}
    variables = {each.value.origin: each.name for each in rule.bindings if isinstance(each.value, Cel)}
    for expression in _expressions(rule):
        typer = _Typer(schemas, subject)
        types = typer.types_of(expression.tree, names)
        if expression.origin in variables:
            names[variables[expression.origin]] = types
        for field, types in typer.missing.items():
            known = [name for each in types for name in schemas.types[each]]
            parents = " or ".join(sorted({each.rpartition(".")[2] for each in types}))
            where = parents if parents == owners else f"{parents}, in {owners},"
            message = f'{where} has no field "{field}"{suggest(field, known)}'
            yield Problem("unknown-field", "warning", message, expression.origin)


class _Typer:
    """Follows an expression's values through the schemas, as far as that is plain to see."""

    def __init__(self, schemas: Schemas, subject: Types) -> None:
        self.missing: dict[str, Types] = {}
        self._types = schemas.types
        self._subject = subject

    def types_of(self, node: Node, names: Names) -> Types:
        match node:
            case Name():
                return names.get(node.name, _UNKNOWN)
            case Select(operand=Name(name="variables")):
                return names.get(f"variables.{node.field}", _UNKNOWN)
            case Select():
                return self._field(self.types_of(node.operand, names), node.field)
            case Index():
                operand = self.types_of(node.operand, names)
                self.types_of(node.key, names)
                if isinstance(node.key, Literal) and isinstance(node.key.value, str):
                    return self._field(operand, node.key.value)
                return _values(operand)
            case Call():
                return self._call(node, names)
            case ObjectLiteral() if node.type_name.partition(".")[0] == "Object":
                return self._patch(node, names)
        parts = [self.types_of(child, names) for child in children(node)]
        if isinstance(node, ListLiteral):
            return frozenset(f"[]{each}" for part in parts for each in part)
        if isinstance(node, Operation) and node.operator in ("+", "?:"):
            return frozenset().union(*parts[-2:])
        return _UNKNOWN

    def _field(self, types: Types, field: str) -> Types:
        keyword = _ESCAPED_KEYWORD.fullmatch(field)
        name = keyword[1] if keyword else field
        objects = frozenset(each for each in types if each in self._types)
        found = {self._types[each][name] for each in objects if name in self._types[each]}
        found |= {each[2:] if each.startswith("{}") else ANY for each in types - objects}
        if objects and not found:
            self.missing.setdefault(name, objects)
        return frozenset(found) or _UNKNOWN

    def _call(self, node: Call, names: Names) -> Types:
        target = self.types_of(node.target, names) if node.target else _UNKNOWN
        arguments = node.arguments
        count = 1 if node.name == "bind" else MACROS.get(node.name, {}).get(len(arguments), 0)
        if node.target and count:
            variables = [each.name for each in arguments[:count] if isinstance(each, Name)]
            inner = names | dict.fromkeys(variables, _UNKNOWN)
            if node.name not in ("bind", "optMap", "optFlatMap") and variables:
                is_list = all(each.startswith("[]") for each in target)
                inner[variables[-1]] = _values(target) if is_list or count == 2 else _UNKNOWN
            for argument in arguments[len(variables) :]:
                self.types_of(argument, inner)
            return target if node.name in ("filter", "sortBy") else _UNKNOWN
        parts = [self.types_of(argument, names) for argument in arguments]
        if node.name == "dyn" and parts:
            return parts[0]
        return target if node.name in ("orValue", "value") else _UNKNOWN

    def _patch(self, node: ObjectLiteral, names: Names) -> Types:
        types = self._subject
        for step in node.type_name.split(".")[1:]:
            types = frozenset(each.removeprefix("[]") for each in self._field(types, step))
        for entry in node.entries:
            self.types_of(entry.value, names)
            if isinstance(entry.key, Literal):
                self._field(types, str(entry.key.value))
        return types


def _values(types: Types) -> Types:
    return frozenset(each[2:] if each[:2] in ("[]", "{}") else ANY for each in types) or _UNKNOWN
