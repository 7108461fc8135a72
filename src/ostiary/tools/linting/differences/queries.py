"""Differences in JMESPath's functions and in how variables are filled in."""

import re
from collections.abc import Iterator

from ostiary.analysis.paths import jmespath_path
from ostiary.analysis.schemas import Schemas
from ostiary.ir.expressions import JmesPath
from ostiary.lang.jmespath import tree
from ostiary.tools.linting.differences import Found

_NOT_WILDCARD = re.compile(r"![^\s!]*\.x")
_YEAR = "06"  # in Go's layouts, alone or in 2006
_READ_NUMBERS_AS_TEXT = ("pattern_match", "regex_match", "regex_replace_all", "regex_replace_all_literal")
_GIVE_NUMBERS = ("to_number", "add", "subtract", "multiply", "divide", "sum", "avg", "min", "max", "round")
_MAPS_OF_TEXT = ("labels", "annotations", "data")
# Kubernetes lets no braces into these.
_PLAIN_FIELDS = ("name", "namespace", "kind", "apiVersion", "operation", "uid", "replicas")
_PLAIN_NAME = re.compile(r"images|elementIndex[0-9]?|serviceAccountName(space)?")


def in_query(query: JmesPath, schemas: Schemas) -> Found:
    for node in tree.walk(query.tree):
        if row := _row_of(node, schemas):
            yield row, query.origin
    if any(map(_has_quoted_variable, _expressions_of(query.tree))):
        yield "quoted-value-is-text", query.origin


def in_query_that_fails_open(query: JmesPath) -> Found:
    """Under `failurePolicy: Ignore`, an error of Ostiary's admits what Kyverno goes on to judge."""
    for node in tree.walk(query.tree):
        match node:
            case tree.Call("semver_compare"):
                yield "semver-not-a-version", query.origin
            case tree.Call("sum"):
                yield "sum-of-one-item", query.origin
            case tree.Evaluate():
                yield "requesters-template", query.origin


def _row_of(node: tree.Node, schemas: Schemas) -> str:
    match node:
        case tree.Call("sum" | "avg", (argument,)) if not isinstance(argument, tree.Or | tree.Literal):
            return "sum-of-nothing"
        case tree.Call("semver_compare", (_, tree.Literal(str(wanted)))) if _NOT_WILDCARD.search(wanted):
            return "semver-negated-wildcard"
        case tree.Call("sort_by"):
            return "sort-in-place"
        case tree.Call("is_external_url"):
            return "external-url-by-name"
        case tree.Call("time_parse", (tree.Literal(str(layout)), _)) if layout.isdecimal():
            return "time-layout-of-digits" if layout.startswith("2006") else ""
        case tree.Call("time_parse", (tree.Literal(str(layout)), _)) if _YEAR not in layout:
            return "year-zero"
        case tree.Call(name, (_, *texts)) if name in _READ_NUMBERS_AS_TEXT:
            return "number-as-text" if any(_may_be_number(each, schemas) for each in texts) else ""
        case tree.Expand(value) if _may_hold_braces(value):
            return "requesters-template"
    return ""


def _may_be_number(node: tree.Node, schemas: Schemas) -> bool:
    """A field is taken for text if that is all that any kind keeps under its name."""
    match node:
        case tree.Call(name):
            return name in _GIVE_NUMBERS
        case tree.Or(left, right):
            return _may_be_number(left, schemas) or _may_be_number(right, schemas)
    keys = [key for key in jmespath_path(node)[1:] if isinstance(key, str)]
    if not keys or any(key in _MAPS_OF_TEXT for key in keys):
        return False
    types = {fields[keys[-1]].lstrip("[]") for fields in schemas.types.values() if keys[-1] in fields}
    return not types or not types.isdisjoint(("integer", "number", "any"))


def _may_hold_braces(variable: tree.Node) -> bool:
    if path := jmespath_path(variable):
        return not (path[-1] in _PLAIN_FIELDS or _PLAIN_NAME.fullmatch(str(path[0])))
    return any(isinstance(node, tree.Name) for node in tree.walk(variable))


def _expressions_of(template: tree.Node) -> Iterator[tree.Node]:
    """The variables of a template, or a query itself."""
    if isinstance(template, tree.Text | tree.ListOf | tree.MapOf):
        for child in tree.children(template):
            yield from _expressions_of(child)
    else:
        yield template


def _has_quoted_variable(expression: tree.Node) -> bool:
    kinds = set(map(type, tree.walk(expression)))
    return tree.Text in kinds and tree.Evaluate not in kinds
