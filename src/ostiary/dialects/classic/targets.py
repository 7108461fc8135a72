"""Finds the stored objects that a mutate rule's `targets` name."""

from ostiary.dialects.classic.conditions import read_gate
from ostiary.dialects.classic.context import read_context
from ostiary.dialects.classic.expressions import fixed_text, read_template, read_text
from ostiary.dialects.classic.tenancy import refuse_other_namespace, tenant_of
from ostiary.documents.fields import Field
from ostiary.documents.selectors import read_selector
from ostiary.ir.effects import Access, Target
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.compiler import compile_node
from ostiary.lang.program import Program
from ostiary.lang.scope import Scope
from ostiary.model import wildcard
from ostiary.model.errors import EvalError, InputError
from ostiary.model.lookups import GetObject, ListObjects
from ostiary.model.selectors import Selector
from ostiary.model.values import Json, dig

_NAMING = ("apiVersion", "kind", "namespace", "name", "uid")


def read_target(field: Field) -> Target:
    field.only(*_NAMING, "selector", "context", "preconditions")
    field["kind"].required()
    refuse_other_namespace(field["namespace"])
    naming = [read_text(field[key], tenant_of(field) if key == "namespace" else "") for key in _NAMING]
    selector = compile_selector(field["selector"])

    def select(scope: Scope) -> list[Json]:
        api_version, resource, namespace, name, uid = (text(scope) for text in naming)
        found = _find(scope, api_version, resource, namespace, name, selector.run(scope))
        return [each for each in found if uid in ("", dig(each, "metadata", "uid"))]

    source = f"{field['kind'].text()} {field['namespace'].text() or '*'}/{field['name'].text() or '*'}"
    return Target(
        Program(select, source), "target", read_context(field["context"]), read_gate(field["preconditions"])
    )


def target_access(field: Field) -> Access:
    namespace, name = (fixed_text(field[key]) for key in ("namespace", "name"))
    return Access(
        fixed_text(field["apiVersion"]),
        fixed_text(field["kind"]),
        tenant_of(field) or ("" if wildcard.has_wildcard(namespace) else namespace),
        "" if wildcard.has_wildcard(name) else name,
    )


def compile_selector(field: Field) -> Program:
    """A program that gives a Selector, whose keys and values may hold variables."""
    selector, template = read_selector(field, wildcards=True), read_template(field)
    if isinstance(template, tree.Literal):
        return Program(lambda _: selector)
    fill = compile_node(template)

    def filled(scope: Scope) -> Selector:
        try:
            return read_selector(Field(field.document, field.path, fill(scope)), wildcards=True)
        except InputError as error:
            raise EvalError(f"{error.origin.path} {error.problem}") from None

    return Program(filled)


def _find(
    scope: Scope, api_version: str, resource: str, namespace: str, name: str, selector: Selector
) -> list[Json]:
    lookup = scope.context.lookup
    kind, _, subresource = resource.partition("/")
    if kind == "Namespace":
        namespace = ""
    if name and namespace and not wildcard.has_wildcard(namespace + name):
        one = lookup(GetObject(api_version, kind, namespace, name))
        found = [] if one is None else [one]
    else:
        exact = Selector(tuple(each for each in selector.requirements if each.operator != "Like"))
        found = lookup(
            ListObjects(api_version, kind, "" if wildcard.has_wildcard(namespace) else namespace, exact)
        )
    places = [
        (each["metadata"].get("namespace", ""), each["metadata"].get("name", ""), each) for each in found
    ]
    return [
        each if subresource in ("", "status") else lookup(GetObject(api_version, resource, home, own))
        for home, own, each in places
        if wildcard.matches(name or "*", own)
        and (not home or wildcard.matches(namespace or "*", home))
        and selector.selects(each)
    ]
