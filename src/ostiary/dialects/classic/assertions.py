"""Reads `validate.assert`: an assertion tree about the request, as Kyverno presents it."""

import re
from collections.abc import Iterator

from ostiary.dialects.assertion_trees import TreeReader
from ostiary.dialects.classic.expressions import read_message
from ostiary.dialects.classic.matching import filters_of
from ostiary.documents.fields import Field
from ostiary.ir.assertions import Assertion, Asserts, Branch, Branches
from ostiary.ir.expressions import JmesPath
from ostiary.ir.policy import Note
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.parser import parse, rooted
from ostiary.model.values import Json, JsonObject

_PARTS = {
    "object": "request.object",
    "oldObject": "request.oldObject",
    "operation": "request.operation",
    "admissionInfo": "{admissionUserInfo: request.userInfo, userInfo: request.userInfo,"
    " roles: request.roles, clusterRoles: request.clusterRoles}",
    "admissionOperation": "!!request.uid",
    "namespaceLabels": "namespaceObject.metadata.labels",
    "requestResource": "request.requestResource",
    "resourceKind": "{group: request.kind.group, version: request.kind.version, kind: request.kind.kind,"
    " subResource: request.subResource || ''}",
}
_OBJECTS = ("object", "oldObject")
_POD_FIELD = re.compile(
    r"""'(?:\\.|[^'\\])*+'|`[^`]*+`|(?<![\w.$"])(?P<object>object|oldObject)\."""
    r"(?=spec\b|metadata\b(?!\.(?:name|namespace)\b))"
)


def read_assert(rule: Field) -> Asserts:
    """The subject has only the parts that the tree reads, since some cost a lookup or keep a rule out of scans."""
    field = rule["validate"]["assert"]
    field.mapping()
    names = (entry["name"].text().partition(".")[0] for entry in rule["context"])
    expected = TreeReader({name: name for name in names}).tree(field)
    assert isinstance(expected, Branches)
    read = set().union(*map(_parts_read, expected.branches))
    source = ", ".join(f"{name}: {query}" for name, query in _PARTS.items() if name in read)
    subject = rooted(parse(f"{{{source}}}")) if source else tree.Literal({})
    return Asserts(
        JmesPath(subject, field.origin),
        all=(Assertion(expected, origin=field.origin),),
        message=read_message(rule["validate"]["message"]),
        origin=field.origin,
    )


def needs_an_object(rule: Field) -> bool:
    """Tell whether the tree is about the new object, with no thought of a request that has none."""
    return _parts_given(rule) & {*_OBJECTS, "operation"} == {"object"}


def note_differences(rule: Field, has_derived: bool) -> Iterator[Note]:
    field = rule["validate"]["assert"]
    names_operations = all(
        part["resources"]["operations"].value for part in filters_of(rule["match"]) if part["resources"].value
    )
    if needs_an_object(rule) and not names_operations:
        yield Note("assert-on-delete", field.origin)
    if _parts_given(rule) & {"operation", "oldObject"}:
        yield Note("assert-typed-parts", field.origin)
    if has_derived and any(found["object"] for key in field.mapping() for found in _POD_FIELD.finditer(key)):
        yield Note("autogen-assert", field.origin)


def _parts_given(rule: Field) -> set[str]:
    subject = read_assert(rule).subject.tree
    return {part for part in _PARTS if isinstance(subject, tree.MapOf) and tree.Literal(part) in subject.keys}


def _parts_read(branch: Branch) -> frozenset[str]:
    if isinstance(branch.step, str):
        return frozenset([branch.step])
    names = tree.names_read(rooted(branch.step.tree)) if isinstance(branch.step, JmesPath) else None
    return frozenset(_PARTS) if names is None else names


def about_template(written: JsonObject, template: tuple[str, ...]) -> JsonObject:
    """The same tree for a Pod controller."""

    def within(expected: Json) -> Json:
        for key in reversed(template):
            expected = {key: expected}
        return expected

    def aimed(found: re.Match[str]) -> str:
        return f"{found[0]}{'.'.join(template)}." if found["object"] else found[0]

    return {
        _POD_FIELD.sub(aimed, key): within(inner) if key in _OBJECTS and isinstance(inner, dict) else inner
        for key, inner in written.items()
    }
