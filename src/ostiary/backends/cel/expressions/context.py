"""A rule's bindings in CEL: context entries, and the values that are derived from the request."""

import re
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from ostiary.backends.cel.expressions.images import images_of
from ostiary.backends.cel.expressions.lookups import print_lookup
from ostiary.backends.cel.expressions.printer import Printer
from ostiary.backends.cel.expressions.scope import PrintScope
from ostiary.backends.cel.expressions.values import ANY, Value, either, settled
from ostiary.backends.cel.text.code import Code, branch, literal
from ostiary.backends.cel.text.syntax import looks_up, reads_name
from ostiary.backends.cel.unprintable import Unprintable, printing
from ostiary.ir.bindings import Binding
from ostiary.ir.built_ins import ObjectImages, ServiceAccountPart
from ostiary.ir.context import Authored, ContextEntry, EntryLookup
from ostiary.ir.expressions import JmesPath
from ostiary.ir.inputs import RequestSubject
from ostiary.lang.jmespath import tree

_ACCOUNT_PARTS = {"serviceAccountNamespace": 2, "serviceAccountName": 3}


def with_bindings(printer: Printer, bindings: Sequence[Binding], *, declare: bool = True) -> Printer:
    """Add the names. With `declare` an entry becomes a variable when first read, if there can be variables."""
    for at, binding in enumerate(bindings):
        name, value = binding.name, binding.value
        if isinstance(value, ContextEntry):
            if value.name != name:
                raise Unprintable("a name with a dot is not converted", value.origin)
            is_hidden = any(other.name == name for other in bindings[at + 1 :])
            number = sum(isinstance(each.value, ContextEntry) for each in bindings[: at + 1])
            as_variable = re.sub(r"\W", "_", name) + str(number) * is_hidden if declare else ""
            load = partial(_entry, printer, value, as_variable)
        else:
            load = partial(_derived, binding)
        printer = replace(printer, names={**printer.names, name: load})
    return printer


def _derived(binding: Binding, reader: PrintScope) -> Value:
    match binding.value:
        case ObjectImages(extractors) if extractors:
            raise Unprintable("the variable images is not converted in a rule with imageExtractors")
        case ObjectImages():
            return reader.declared("images", images_of(reader))
        case ServiceAccountPart(name):
            username = Code("request.userInfo.?username.orValue('')")
            is_account = username.call("startsWith", literal("system:serviceaccount:"))
            part = Code(f"request.userInfo.username.split(':')[{_ACCOUNT_PARTS[name]}]")
            return Value(branch(is_account, part, literal("")), "string", wildcard_free=True)
        case RequestSubject():
            return reader.name("request.object?")
    raise Unprintable(f"the variable {binding.name} has no counterpart in CEL")


def _entry(outer: Printer, entry: ContextEntry, as_variable: str, reader: PrintScope) -> Value:
    """An entry sees the names of its own place, and must not hide the macro variables of the reader's."""
    printer = replace(outer, variables=reader.variables, taken=reader.taken | outer.taken)
    with printing(entry.origin):
        if not isinstance(entry.source, EntryLookup):
            value = _variable(printer, entry, entry.source)
        elif entry.default is None:
            value = _searched(printer, print_lookup(printer, entry.source), entry.search)
        else:
            problem = "CEL cannot put a default in the place of a failed call"
            raise Unprintable(problem, _template(entry.default).origin)
        return printer.declared(as_variable, value) if as_variable else value


def _template(written: Authored | JmesPath) -> JmesPath:
    return written.template if isinstance(written, Authored) else written


def _searched(printer: Printer, value: Value, search: JmesPath | None) -> Value:
    return settled(printer.read(search, value).lenient()) if search else value


def _variable(printer: Printer, entry: ContextEntry, source: Authored | JmesPath) -> Value:
    risks = printer.found.risks
    if isinstance(source, Authored):
        value = _searched(printer, printer.read(source.template), entry.search)
    else:  # Whether a missing key is an error depends on the default.
        query = source.tree.expression if isinstance(source.tree, tree.Variable) else source.tree
        value = replace(printer, forgiving=entry.default is not None).value(query)
    if entry.default is None:
        return settled(printer.strict(value))
    written = _template(entry.default)
    value, default = settled(value.lenient()), printer.plain(written.tree)
    if looks_up(value.code) or reads_name(value.code, "variables"):
        printer.note(
            f"{written.origin.path} stands in for a missing key, and no longer for a lookup that fails"
        )
    elif printer.found.risks > risks:
        raise Unprintable("CEL cannot put a default in the place of an error", written.origin)
    if default.is_constant:
        return replace(
            value.or_else(default.constant), type=value.type if value.kind == default.kind else ANY
        )
    return either(value.present, value.sure(), default)
