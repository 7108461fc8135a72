"""Finds the parts of a classic policy that Kyverno may judge more harshly than Ostiary does."""

import re
from collections.abc import Iterator
from typing import TypeAlias

from ostiary.documents.fields import Field
from ostiary.ir.match import Roles
from ostiary.ir.policy import Policy
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.templates import has_variables, parse_query
from ostiary.lang.pattern.scalars import RANGE
from ostiary.lang.pattern.tree import split_anchor
from ostiary.model.duration import parse_duration
from ostiary.model.values import Json
from ostiary.model.wildcard import has_wildcard
from ostiary.tools.linting.queries import query_nodes
from ostiary.tools.linting.reach import leaves

# Rows of the table of differences, each with a field that it is about.
Found: TypeAlias = Iterator[tuple[str, Field]]

_STRUCTURE = (
    *("validate", "mutate", "generate", "verifyImages", "attestations", "targets", "foreach"),
    *("deny", "preconditions", "conditions", "any", "all"),
)
_ELEMENTS = ("element", *(f"element{depth}" for depth in range(10)))
_ALWAYS_THERE = ("name", "image", "containers")
_MEMBERSHIPS = ("in", "anyin", "allin")
_NON_MEMBERSHIPS = ("notin", "anynotin", "allnotin")
_EQUALITIES = ("equal", "equals")
_LESSER = ("lessthan", "lessthanorequals")
_OTHER_REFERENCE = re.compile(r"(?<!\\)\$\(\w+\)")
_NOT_WILDCARD = re.compile(r"![^\s!]*\.x")
_FIRST_WITH_AN_EXPONENT = 1_000_000


def in_classic_policy(policy: Policy, spec: Field) -> Found:
    for rule in spec["rules"]:
        name = rule["name"].text()
        yield from _in_expressions(rule)
        yield from _in_conditions(rule)
        for attestation in (each for check in rule["verifyImages"] for each in check["attestations"]):
            yield from _in_granting_conditions(attestation)
        yield from _in_loops(rule)
        yield from _in_patterns_and_patches(rule)
        if any(each.generated_from == name for each in policy.rules):
            yield from _in_autogen(rule)
        matched = (leaf for each in policy.rules if each.name == name for leaf in leaves(each.match))
        if (rule["validate"] or rule["verifyImages"]) and (
            any(isinstance(leaf, Roles) and _spans_namespaces(leaf) for leaf in matched) or _reads_roles(rule)
        ):
            yield "role-scope", rule


def in_classic_exception(spec: Field) -> Found:
    yield from _in_expressions(spec["conditions"])
    yield from _in_conditions(spec)
    yield from _in_granting_conditions(spec)


def _in_expressions(field: Field) -> Found:
    for node in query_nodes(field):
        match node:
            case tree.Call("sum" | "avg", (argument,)) if not isinstance(argument, tree.Or | tree.Literal):
                yield "sum-of-nothing", field
            case tree.Call("semver_compare", (_, tree.Literal(str(wanted)))) if _NOT_WILDCARD.search(wanted):
                yield "semver-negated-wildcard", field
            case tree.Call("sort_by"):
                yield "sort-in-place", field
            case tree.Variable(inner) if any(isinstance(each, tree.Text) for each in tree.walk(inner)):
                if not any(isinstance(each, tree.Evaluate) for each in tree.walk(inner)):
                    yield "quoted-value-is-text", field
            case tree.Literal(value) if _holds_other_reference(value):
                yield "reference-not-a-path", field
            case tree.Call("is_external_url"):
                yield "external-url-by-name", field
            case tree.Call("time_parse", (tree.Literal(str(layout)), _)):
                if layout.isdecimal() and layout.startswith("2006"):
                    yield "time-layout-of-digits", field


def _in_conditions(field: Field) -> Found:
    for condition, operator in _conditions(field):
        key, value = condition["key"].value, condition["value"].value
        may_be_list = isinstance(key, list) or has_variables(key)
        if operator == "notin" and may_be_list and isinstance(value, str) and not has_variables(value):
            yield "notin-own-value", condition
        if (
            operator == "anynotin"
            and isinstance(value, str)
            and value.startswith("-")
            and RANGE.fullmatch(value)
        ):
            yield "negative-range", condition
        if operator in _LESSER and has_variables(key) and isinstance(value, str) and parse_duration(value):
            yield "duration-overflow", condition
        if operator in _MEMBERSHIPS + _NON_MEMBERSHIPS:
            if any(abs(number) >= _FIRST_WITH_AN_EXPONENT for number in _numbers([key, value])):
                yield "number-as-float", condition
        elif _numbers([side for side in (key, value) if isinstance(side, list)]):
            yield "number-as-float", condition


def _in_granting_conditions(field: Field) -> Found:
    for condition, operator in _conditions(field):
        value = condition["value"].value
        is_sure = operator in _MEMBERSHIPS and (isinstance(value, list) or has_variables(value))
        if not (is_sure or operator in _EQUALITIES):
            yield "operands-not-compared", condition


def _in_loops(rule: Field) -> Found:
    for loop in (part for part in _parts(rule["validate"]) if part["list"]):
        variables = (each for each in query_nodes(loop["preconditions"]) if isinstance(each, tree.Variable))
        if any(map(_needs_a_key_of_the_element, variables)):
            yield "foreach-precondition-missing-key", loop["preconditions"]
    for loop in (part for part in _parts(rule["mutate"]) if part["list"]):
        path = _path(parse_query(loop["list"].text()))
        if len(path) > 1 and path[-1] not in _ALWAYS_THERE:
            yield "mutate-list-missing", loop["list"]


def _in_patterns_and_patches(rule: Field) -> Found:
    for part in _parts(rule["validate"]):
        for key in ("pattern", "anyPattern"):
            if _has_wildcard_label(part[key].value):
                yield "wildcard-label-key", part[key]
    for part in _parts(rule["mutate"]):
        if has_variables(part["patchesJson6902"].value):
            yield "quoted-value-is-text", part["patchesJson6902"]


def _has_wildcard_label(pattern: Json, is_labels: bool = False) -> bool:
    """With `=()` or `X()` every matching key is checked, which is never the laxer."""
    if isinstance(pattern, list):
        return any(map(_has_wildcard_label, pattern))
    for written, inner in pattern.items() if isinstance(pattern, dict) else ():
        key = split_anchor(written)[1]
        if is_labels and key == written and has_wildcard(key):
            return True
        if _has_wildcard_label(inner, key in ("labels", "annotations")):
            return True
    return False


def _holds_other_reference(value: Json) -> bool:
    return isinstance(value, str) and bool(_OTHER_REFERENCE.search(value))


def _in_autogen(rule: Field) -> Found:
    for part in _parts(rule):
        if part["any"].value == []:
            yield "autogen-empty-any", part["any"]
        if part["elementScope"].value is False and (part["pattern"] or part["anyPattern"]):
            yield "autogen-element-scope", part["elementScope"]
        for key in part.mapping():
            if key not in (*_STRUCTURE, "message") and any(map(_is_own_namespace, query_nodes(part[key]))):
                yield "autogen-namespace", part[key]


def _parts(field: Field) -> Iterator[Field]:
    """A rule and the blocks, loops and conditions in it, but not the objects that it holds as data."""
    if isinstance(field.value, list):
        for item in field:
            yield from _parts(item)
    elif isinstance(field.value, dict):
        yield field
        for key in _STRUCTURE:
            yield from _parts(field[key])


def _conditions(field: Field) -> Iterator[tuple[Field, str]]:
    return ((part, part["operator"].text().lower()) for part in _parts(field) if part["operator"])


def _numbers(value: Json) -> list[float]:
    if isinstance(value, list):
        return [number for item in value for number in _numbers(item)]
    return [value] if type(value) in (int, float) else []


def _path(node: tree.Node) -> tuple[Json, ...]:
    """The name and the keys of a plain path such as `a.b[0]`; nothing for any other expression."""
    match node:
        case tree.Name(name):
            return tuple(name.split("."))
        case tree.Field(tree.Literal(key)) | tree.Index(key):
            return (key,)
        case tree.Chain(left, right, piped=False) if (start := _path(left)) and (rest := _path(right)):
            return start + rest
    return ()


def _is_own_namespace(node: tree.Node) -> bool:
    return _path(node) == ("request", "object", "metadata", "namespace")


def _needs_a_key_of_the_element(variable: tree.Variable) -> bool:
    nodes = list(tree.walk(variable))
    paths = (path for path in map(_path, nodes) if len(path) > 1 and path[0] in _ELEMENTS)
    has_default = any(isinstance(node, tree.Or) for node in nodes)
    return not has_default and any(path[-1] not in _ALWAYS_THERE for path in paths)


def _spans_namespaces(roles: Roles) -> bool:
    return bool(roles.cluster_roles) or any(has_wildcard(role.partition(":")[0]) for role in roles.roles)


def _reads_roles(rule: Field) -> bool:
    return any(
        _path(node) in (("request", "roles"), ("request", "clusterRoles")) for node in query_nodes(rule)
    )
