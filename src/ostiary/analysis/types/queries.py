"""Follows values through JMESPath queries and templates."""

from collections.abc import Mapping
from types import NoneType
from typing import NamedTuple, TypeAlias

from ostiary.analysis.types import given
from ostiary.analysis.types.comparisons import Side, check_equality, orders_quantities
from ostiary.analysis.types.findings import UNKNOWN_FIELD, TypeFinding
from ostiary.analysis.types.presence import TEMPLATE_LABELS
from ostiary.analysis.types.spelling import slip_of
from ostiary.analysis.types.survey import Site, Survey
from ostiary.analysis.types.variants import (
    BOOLEAN,
    HOLE,
    INTEGER,
    NUMBER,
    STRING,
    UNKNOWN,
    BuiltList,
    BuiltMap,
    Types,
    classes_of,
    describe,
    describe_classes,
    flattened,
    items_of,
    joined,
    list_of,
    text_of,
    union,
    values_of,
    written,
)
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.functions.catalog import ALL_FUNCTIONS

Names: TypeAlias = Mapping[str, Types]

_GIVING = {
    BOOLEAN: "contains starts_with ends_with label_match equal_fold regex_match pattern_match to_boolean "
    "semver_compare is_external_url time_before time_after time_between",
    STRING: "join to_string type base64_encode base64_decode md5 sha1 sha256 replace replace_all to_upper to_lower "
    "trim trim_prefix truncate regex_replace_all regex_replace_all_literal path_canonicalize random image_normalize",
    INTEGER: "length compare",
    NUMBER: "abs avg ceil floor round to_number",
    ("[]string",): "keys split",
}
_RESULTS = {name: types for types, names in _GIVING.items() for name in names.split()}


class Queried(NamedTuple):
    types: Types
    optional: tuple[str, ...] = ()  # the keys on the way that may be missing


class QueryTyper:
    """`site` is where the query stands. Only a variable makes an error of a missing key."""

    def __init__(self, survey: Survey, names: Names, site: Site) -> None:
        self._survey, self._names, self._site = survey, names, site

    def types_of(self, node: tree.Node, current: Types = UNKNOWN) -> Types:
        """The value, where a missing key counts as null."""
        return self._value(node, current, self._site.probing).types

    def _value(self, node: tree.Node, current: Types, site: Site) -> Queried:
        self._survey.steps.take()
        match node:
            case tree.Literal(value):
                return Queried(written(value))
            case tree.Current():
                return Queried(current)
            case tree.Name(name):
                return Queried(self._named(name))
            case tree.Field(key):
                name = text_of(self.types_of(key))
                if HOLE in name:
                    return Queried(values_of(current) or UNKNOWN)
                # A key of what is no object gives null, even in a variable.
                read = self._survey.field(
                    current, name, site if dict in classes_of(current) else site.lenient
                )
                return Queried(read.types, (name,) if read.optional else ())
            case tree.Chain(left, right, piped=True):
                return Queried(self.types_of(right, self.types_of(left, current)))
            case tree.Chain(left, right):
                start = self._value(left, current, site)
                rest = self._value(right, start.types, site)
                return Queried(rest.types, start.optional + rest.optional)
            case tree.Variable(expression, source):
                found = self._value(expression, UNKNOWN, self._site)
                if source.endswith(".".join(TEMPLATE_LABELS)):
                    return Queried(found.types)
                self._note_optional(found, f"`{{{{ {source[:120]} }}}}`", "give it a default with ||")
                return Queried(found.types)
            case tree.Expand(value):
                return self._value(value, current, site)
            case tree.Call():
                return Queried(self._call(node, current))
        return Queried(self._computed(node, current))

    def _named(self, name: str) -> Types:
        if name == "request.object":
            return self._survey.subject
        if name in self._names:
            return self._names[name]
        if name == "request":
            return (given.REQUEST,)
        self._survey.steps.take(len(self._names) // 8)
        if meant := slip_of(name, (*self._names, "request", "images")):
            problem = f'there is no variable "{name}"'
            self._survey.note(
                TypeFinding(UNKNOWN_FIELD, False, problem, f'did you mean "{meant}"?', self._site.origin)
            )
        return UNKNOWN

    def _note_optional(self, found: Queried, what: str, remedy: str) -> None:
        if found.optional and self._site.errs:
            problem = f'{what} is an error where "{found.optional[0]}" is not set'
            self._survey.unguarded(self._site.origin, problem, remedy, found.optional[-1])

    def _computed(self, node: tree.Node, current: Types) -> Types:
        match node:
            case tree.Text(parts):
                return joined([self.types_of(part) for part in parts])
            case tree.Index():
                return self._items(current)
            case tree.Slice():
                return list_of(self._items(current))
            case tree.Forgiving(source):
                return self._branch().types_of(source, current)
            case tree.Flatten(source):
                return list_of(flattened(self._items(self.types_of(source, current))))
            case tree.Values(source):
                return list_of(values_of(self.types_of(source, current)) or UNKNOWN)
            case tree.Project(source, each, condition):
                items = self._items(self.types_of(source, current))
                if condition is not None:
                    self.types_of(condition, items)
                return list_of(self.types_of(each, items))
            case tree.Or(left, right) | tree.And(left, right):
                sides = self.types_of(left, current), self._branch().types_of(right, current)
                return union(sides)
            case tree.Let(names, values, body):
                bound = {
                    each.name: self.types_of(value, current)
                    for each, value in zip(names, values, strict=True)
                }
                return QueryTyper(self._survey, {**self._names, **bound}, self._site).types_of(body, current)
            case tree.Compare():
                return self._compare(node, current)
            case tree.ListOf(items):
                return (BuiltList(tuple(self.types_of(item, current) for item in items)),)
            case tree.MapOf(keys, values):
                fields = {
                    text_of(self.types_of(key)): self.types_of(value, current)
                    for key, value in zip(keys, values, strict=True)
                }
                known = {key: value for key, value in fields.items() if HOLE not in key}
                return (BuiltMap(known, open=len(known) < len(fields)),)
        for child in tree.children(node):
            self.types_of(child, current)
        return BOOLEAN if isinstance(node, tree.Not) else UNKNOWN

    def _branch(self) -> "QueryTyper":
        return QueryTyper(self._survey, self._names, self._site.lenient)

    def _items(self, types: Types) -> Types:
        classes = classes_of(types) - {NoneType}
        if classes and list not in classes:
            self._survey.mismatch(self._site.lenient, f"{describe(types)} is no list, so [] gives null")
        return items_of(types) or UNKNOWN

    def _compare(self, node: tree.Compare, current: Types) -> Types:
        sides = [Side(self.types_of(each, current), _last_key(each)) for each in (node.left, node.right)]
        if node.operator in ("eq", "ne"):
            check_equality(self._survey, sides[0], sides[1], self._site.lenient)
        elif wrong := [
            each.types
            for each in sides
            if classes_of(each.types) and not classes_of(each.types) & {int, float}
        ]:
            hint = (
                "use a condition's GreaterThan or LessThan"
                if orders_quantities(sides[0].types, sides[1].types)
                else "write a number as `1`"
            )
            self._survey.mismatch(
                self._site.lenient,
                f"< and > order only numbers, and give null for {describe(wrong[0])}",
                hint,
            )
        return BOOLEAN

    def _call(self, node: tree.Call, current: Types) -> Types:
        function = ALL_FUNCTIONS[node.name]
        values: list[Types] = []
        for position, argument in enumerate(node.arguments):
            if isinstance(argument, tree.Reference):
                continue
            allowed = function.accepts(position)
            found = self._value(argument, current, self._site.probing if NoneType in allowed else self._site)
            values.append(found.types)
            classes = classes_of(found.types)
            if classes and not classes & allowed:
                problem = f"argument {position + 1} of {node.name} must be {describe_classes(allowed)}"
                self._survey.mismatch(self._site, f"{problem}, but is {describe(found.types)}")
            elif NoneType not in allowed:
                self._note_optional(found, f"{node.name}()", "give its argument a default with ||")
        first = values[0] if values else UNKNOWN
        mapped = [
            self.types_of(each.body, items_of(first))
            for each in node.arguments
            if isinstance(each, tree.Reference)
        ]
        match node.name:
            case "map" if mapped:
                return list_of(mapped[0])
            case "sort" | "sort_by" | "reverse":
                return first if classes_of(first) != {str} else STRING
            case "max" | "min" | "max_by" | "min_by":
                return items_of(first) or UNKNOWN
            case "values":
                return list_of(values_of(first) or UNKNOWN)
            case "not_null":
                return union(values)
        return _RESULTS.get(node.name, UNKNOWN)


def _last_key(node: tree.Node) -> str:
    match node:
        case tree.Field(tree.Literal(key)) | tree.Name(key):
            return str(key)
        case tree.Chain(_, right):
            return _last_key(right)
    return ""
