"""Reads context entries. Each is a Binding, so it is loaded only if something reads it."""

from collections.abc import Callable

from ostiary.dialects.admission.signers import read_access
from ostiary.dialects.classic.expressions import read_query, read_search, read_template, read_text
from ostiary.dialects.classic.tenancy import refuse_other_namespace, tenant_of
from ostiary.documents.fields import Field
from ostiary.ir.bindings import Binding
from ostiary.ir.context import (
    ApiLookup,
    Authored,
    ConfigMapLookup,
    ContextEntry,
    EntryLookup,
    GlobalLookup,
    ImageLookup,
    ServiceLookup,
)
from ostiary.ir.expressions import JmesPath
from ostiary.lang.jmespath import tree


def read_context(field: Field) -> tuple[Binding, ...]:
    entries = map(_read_entry, field)
    return tuple(Binding(entry.name.partition(".")[0], entry, entry.origin) for entry in entries)


def _read_entry(field: Field) -> ContextEntry:
    name = field.only("name", *_SOURCES)["name"].required().text()
    kind = field.one_of(_SOURCES)
    body = field[kind]
    source = _SOURCES[kind](body)
    search = None if isinstance(source, JmesPath) else read_search(body["jmesPath"])
    default = read_template(body["default"]) if body["default"] else None
    if default and kind == "variable":
        return ContextEntry(name, source, search, Authored(default), field.origin)
    return ContextEntry(name, source, search, default, field.origin)


def _variable(field: Field) -> Authored | JmesPath:
    field.only("value", "jmesPath", "default")
    if field["value"]:
        return Authored(read_template(field["value"]))
    if not field["jmesPath"].text():
        raise field.error("needs a value or a jmesPath")
    query = read_query(field["jmesPath"])
    return JmesPath(tree.Variable(query.tree, field["jmesPath"].text()), query.origin)


def _config_map(field: Field) -> ConfigMapLookup:
    field.only("name", "namespace")
    refuse_other_namespace(field["namespace"])
    name = read_text(field["name"].required())
    return ConfigMapLookup(name, read_text(field["namespace"], tenant_of(field) or "default"), field.origin)


def _api_call(field: Field) -> ApiLookup | ServiceLookup:
    field.only("urlPath", "service", "method", "data", "default", "jmesPath")
    if bool(field["urlPath"].text()) == bool(field["service"]):
        raise field.error("needs either a urlPath or a service; give exactly one")
    method, data = field["method"].choice(("GET", "POST"), "GET"), _read_pairs(field["data"])
    if not field["service"]:
        return ApiLookup(read_text(field["urlPath"]), method, data, field.origin)
    service = field["service"].only("url", "caBundle", "headers")
    url, ca_bundle = read_text(service["url"].required()), read_text(service["caBundle"])
    return ServiceLookup(url, method, data, _read_pairs(service["headers"]), ca_bundle, field.origin)


def _read_pairs(field: Field) -> JmesPath:
    pairs = [item.only("key", "value") for item in field]
    keys = tuple(tree.Text((read_template(pair["key"].required()).tree,)) for pair in pairs)
    return JmesPath(
        tree.MapOf(keys, tuple(read_template(pair["value"]).tree for pair in pairs)), field.origin
    )


def _global_reference(field: Field) -> GlobalLookup:
    return GlobalLookup(read_text(field.only("name", "jmesPath")["name"].required()), field.origin)


def _image_registry(field: Field) -> ImageLookup:
    field.only("reference", "jmesPath", "imageRegistryCredentials")
    reference = read_text(field["reference"].required())
    access = read_access(field["imageRegistryCredentials"])
    return ImageLookup(reference, access.pull_secrets, access.insecure, access.providers, field.origin)


_SOURCES: dict[str, Callable[[Field], Authored | JmesPath | EntryLookup]] = {
    "variable": _variable,
    "configMap": _config_map,
    "apiCall": _api_call,
    "globalReference": _global_reference,
    "imageRegistry": _image_registry,
}
