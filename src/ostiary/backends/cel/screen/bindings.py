"""Reads a rule's named values and conditions, in whichever language they are."""

from collections.abc import Iterable
from functools import partial
from types import NoneType

from ostiary.backends.cel.screen import relations, requests
from ostiary.backends.cel.screen.cel_expressions import is_affordable, read_cel
from ostiary.backends.cel.screen.comparisons import read_comparisons
from ostiary.backends.cel.screen.engine_budget import AFFORDABLE, VARIABLES
from ostiary.backends.cel.screen.lists import item_at
from ostiary.backends.cel.screen.printing import Names, RulePrinting, refusing
from ostiary.backends.cel.screen.queries import read_query
from ostiary.backends.cel.screen.values import (
    NO_KEY,
    Cases,
    Fixed,
    Item,
    Members,
    fixed,
    only_if,
    set_apart,
    surely,
    then,
)
from ostiary.backends.cel.unprintable import Unprintable
from ostiary.ir.bindings import Binding, Expression
from ostiary.ir.built_ins import ObjectImages, ServiceAccountPart
from ostiary.ir.comparisons import Comparisons
from ostiary.ir.context import Authored, ContextEntry
from ostiary.ir.expressions import Cel, Constant, JmesPath
from ostiary.ir.inputs import Grants, NamespaceOrName, RequestSubject, WithTemplateMetadata

_NO_EXCEPTIONS = "what an exception allows needs the gateway"
_REASONS: dict[type, str] = {
    Grants: _NO_EXCEPTIONS,
    ObjectImages: "the parts of images are not screened",
}


def root_names(printing: RulePrinting) -> Names:
    shape = printing.shape
    return {
        "object": partial(requests.new_object, shape),
        "oldObject": partial(requests.old_object, shape),
        "request": partial(requests.whole_request, shape),
        "namespaceObject": requests.namespace_object,
        "exceptions": refusing(_NO_EXCEPTIONS),
    }


def with_bindings(printing: RulePrinting, bindings: Iterable[Binding], names: Names) -> Names:
    for binding in bindings:
        value = printing.lazily(partial(read_expression, printing, binding.value, names))
        if isinstance(binding.value, Cel):
            affordable = printing.lazily(partial(_if_affordable, printing, binding.value, names))
            names = {**names, AFFORDABLE + binding.name: affordable}
        group, dot, name = binding.name.partition(".")
        if group == VARIABLES and dot:
            earlier = [item for _, item in names.get(group, tuple)() if isinstance(item, Members)]
            fields = {key: each for item in earlier for key, each in item.fields.items()}
            names = {**names, group: partial(surely, Members({**fields, name: value}))}
        else:
            names = {**names, binding.name: value}
    return names


def _if_affordable(printing: RulePrinting, expression: Cel, names: Names) -> Cases:
    return only_if(is_affordable(printing, expression, names), fixed(True))


def read_expression(printing: RulePrinting, expression: Expression, names: Names) -> Cases:
    """Raises Unprintable for one that has no text to point at, so that whatever reads it is named."""
    match expression:
        case Constant(value):
            return fixed(value)
        case Cel():
            return read_cel(printing, expression, names)
        case JmesPath():
            return read_query(printing, expression, names)
        case Comparisons():
            return read_comparisons(printing, expression, names)
        case ContextEntry():
            return _context_entry(printing, expression, names)
        case NamespaceOrName():
            return requests.namespace_object()
        case RequestSubject():
            return requests.subject(printing.shape)
        case WithTemplateMetadata(part) if printing.shape.is_built_in:
            return root_names(printing)[part]()  # The server always writes that metadata.
        case ServiceAccountPart(name):
            position = 2 if name == "serviceAccountNamespace" else 3
            return then(requests.omissible("request.userInfo.username"), partial(_account_part, position))
    raise Unprintable(_REASONS.get(type(expression), "it needs a lookup"))


def _context_entry(printing: RulePrinting, entry: ContextEntry, names: Names) -> Cases:
    if not isinstance(entry.source, Authored | JmesPath):
        raise Unprintable(f"{entry.name} needs a lookup")
    if "." in entry.name:
        raise Unprintable("a context entry with a dot in its name is not screened")

    def load(source: Authored | JmesPath) -> Cases:
        return read_query(printing, source.template if isinstance(source, Authored) else source, names)

    def unless_null(found: Cases, instead: Cases) -> Cases:
        return then(
            then(found, partial(set_apart, NoneType)), lambda item: instead if item.is_null else surely(item)
        )

    found = load(entry.source)
    if search := entry.search:
        found = then(found, lambda item: read_query(printing, search, names, item))
    if entry.default:
        found = unless_null(found, load(entry.default))
    return unless_null(found, surely(NO_KEY))


def _account_part(position: int, username: Item) -> Cases:
    if username is NO_KEY:
        return fixed("")
    parts = relations.split(username, Fixed(":"))

    def part(is_account: Item) -> Cases:
        if not is_account.is_true:
            return fixed("")
        return then(
            item_at(parts, Fixed(3)),
            lambda last: fixed("") if last is NO_KEY else item_at(parts, Fixed(position)),
        )

    return then(relations.like(username, "system:serviceaccount:*"), part)
