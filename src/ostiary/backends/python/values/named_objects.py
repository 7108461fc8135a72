"""Finds the stored objects that a rule names or selects."""

from collections.abc import Callable, Sequence

from ostiary.backends.python.expressions.templates import compile_text, compile_texts
from ostiary.documents.document import Document
from ostiary.documents.fields import Field
from ostiary.documents.selectors import read_selector
from ostiary.ir.named_objects import NamedObjects, ObjectName, SelectorTemplate
from ostiary.lang.jmespath.compiler import compile_node
from ostiary.lang.program import Program
from ostiary.lang.scope import Scope
from ostiary.model import wildcard
from ostiary.model.errors import EvalError, InputError
from ostiary.model.lookups import GetObject, ListObjects
from ostiary.model.selectors import Selector
from ostiary.model.values import Json, dig


def compile_named_objects(objects: NamedObjects) -> Program:
    naming, wanted_uid = compile_name(objects.named), compile_text(objects.uid)
    selector = compile_selector(objects.selector)

    def select(scope: Scope) -> list[Json]:
        (api_version, resource, namespace, name), uid = naming(scope), wanted_uid(scope)
        found = _find(scope, api_version, resource, namespace, name, selector(scope))
        return [each for each in found if uid in ("", dig(each, "metadata", "uid"))]

    return Program(select)


def compile_name(named: ObjectName) -> Callable[[Scope], Sequence[str]]:
    """Give a function for the apiVersion, the kind, the namespace and the name."""
    return compile_texts((named.api_version, named.kind, named.namespace, named.name))


def compile_selector(selector: SelectorTemplate) -> Callable[[Scope], Selector]:
    if selector.template is None:
        return lambda _: selector.written
    fill, path = compile_node(selector.template.tree), selector.template.origin.path

    def filled(scope: Scope) -> Selector:
        try:
            return read_selector(Field(Document(None), path, fill(scope)), wildcards=True)
        except InputError as error:
            raise EvalError(f"{error.origin.path} {error.problem}") from None

    return filled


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
