"""The names that a rule can read, in CEL: the request, and context entries with their lookups."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from urllib.parse import unquote

from msgspec.structs import replace

from ostiary.backends.cel.expressions.images import images_of
from ostiary.backends.cel.expressions.printer import REVIEW_TYPES, Findings, Printer
from ostiary.backends.cel.expressions.values import ANY, Value, constant, either, settled
from ostiary.backends.cel.text import code
from ostiary.backends.cel.text.code import TRUE, Code, Unprintable, call, literal, negate
from ostiary.backends.cel.text.syntax import looks_up, reads_name
from ostiary.dialects.classic.expressions import read_query, read_template
from ostiary.dialects.classic.tenancy import tenant_of
from ostiary.documents.fields import Field
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.templates import Marked, parse_text
from ostiary.tools.migrating.writing.copied_cel import IS_ABSENT

_PATH = re.compile(
    r"/(?:api/(?P<core>v1)|apis/(?P<version>[^/]+/[^/]+))(?:/namespaces/(?P<namespace>[^/?]+)(?=/))?"
    r"/(?P<resource>[a-z0-9]+)(?:/(?P<name>[^/?]+))?/?(?:\?labelSelector=(?P<labels>[^&]+))?"
)
_IMAGE_TYPES = {
    "ImageData": {"config": "ImageFile"},
    "ImageFile": {"config": "ImageConfig"},
    "ImageConfig": {"Env": "[]string", "User": "string"},
}


def request_printer(
    found: Findings, type_name: str, operations: Sequence[str], *, of_old: bool = False
) -> Printer:
    """Read a request with one of these operations. `of_old` reads an update's old object as if it were new."""
    found.schemas.types.update(REVIEW_TYPES)
    new, old = (Value(Code(name), type_name, path=()) for name in ("object", "oldObject"))
    names = {"request": Value(Code("request"), "Review"), "request.object": new, "request.object?": new}
    if of_old:
        names |= {"request.object": old, "request.object?": old, "request.oldObject": constant(None)}
        operations = ["CREATE"]
    elif set(operations) <= {"UPDATE", "DELETE"}:
        names["request.oldObject"] = old
    else:
        stored = not {"UPDATE", "DELETE"}.isdisjoint(operations)
        names["request.oldObject"] = (
            replace(old, nonnull=negate(IS_ABSENT["oldObject"])) if stored else constant(None)
        )
    if list(operations) == ["DELETE"]:
        names |= {"request.object": constant(None), "request.object?": old}
    elif "DELETE" in operations:
        exists = negate(IS_ABSENT["object"])
        names["request.object"] = replace(new, nonnull=exists)
        names["request.object?"] = replace(new, code=code.branch(exists, new.code, old.code))
    if len(operations) == 1:
        names["request.operation"] = constant(operations[0])
    username = Code("request.userInfo.username")
    for name, part in (("serviceAccountNamespace", 2), ("serviceAccountName", 3)):
        is_account = Code("request.userInfo.?username.orValue('')").call(
            "startsWith", literal("system:serviceaccount:")
        )
        names[name] = Value(
            code.branch(is_account, username.then(f".split(':')[{part}]"), literal("")),
            "string",
            wildcard_free=True,
        )
    return Printer(found, {"images": _images}, {}).bind(**names)


def _images(printer: Printer) -> Value:
    return declared(printer, "images", images_of(printer))


def with_context(printer: Printer, entries: Field, *, declare: bool = True) -> Printer:
    """Add the entries. With `declare` each becomes a variable when first read, if there can be variables."""
    for at, entry in enumerate(entries):
        name = entry["name"].text()
        if "." in name:
            raise Unprintable(f"{entry.path}: a name with a dot is not converted")
        again = any(other["name"].text() == name for other in list(entries)[at + 1 :])
        as_variable = re.sub(r"\W", "_", name) + str(at + 1) * again if declare else ""
        printer = replace(printer, names={**printer.names, name: partial(_load, printer, entry, as_variable)})
    return printer


def _load(outer: Printer, entry: Field, as_variable: str, reader: Printer) -> Value:
    printer = replace(outer, variables=reader.variables, taken=reader.taken | outer.taken)
    source = next(key for key in _SOURCES if entry[key])
    value = _SOURCES[source](printer, entry[source])
    return declared(printer, as_variable, value) if as_variable else value


def declared(printer: Printer, name: str, value: Value) -> Value:
    if printer.variables is None or value.present is not TRUE or value.fallback or value.is_constant:
        return value
    if printer.variables.setdefault(name, value.code).text != value.code.text:
        return declared(printer, name + "Before", value)
    return replace(value, code=Code(f"variables.{name}"), keys_of=None)


def _searched(printer: Printer, value: Value, query: Field) -> Value:
    if not query.text():
        return value
    return settled(printer.value(read_query(query, rooted_at_scope=False).tree, value).lenient())


def _variable(printer: Printer, field: Field) -> Value:
    risks = printer.found.risks
    if field["value"]:
        value = _searched(printer, printer.value(read_template(field["value"]).tree), field["jmesPath"])
    else:
        value = replace(printer, forgiving=bool(field["default"])).value(read_query(field["jmesPath"]).tree)
    if not field["default"]:
        return settled(printer.strict(value))
    value, default = settled(value.lenient()), printer.plain(read_template(field["default"]).tree)
    may_look_up = looks_up(value.code) or reads_name(value.code, "variables")
    if printer.found.risks > risks and not may_look_up:
        raise Unprintable(f"{field.path}.default: CEL cannot put a default in the place of an error")
    if may_look_up:
        printer.note(
            f"{field.path}.default stands in for a missing key, and no longer for a lookup that fails"
        )
    if default.is_constant:
        return replace(
            value.or_else(default.constant), type=value.type if value.kind == default.kind else ANY
        )
    return either(value.present, value.sure(), default)


def text_code(printer: Printer, text: str) -> Code:
    return printer.value(parse_text(text)).code


def resource_call(
    method: str, field: Field, api_version: Code, resource: Code, namespace: Code, *rest: Code
) -> Code:
    """A namespaced policy names no namespace, and gets its own."""
    if tenant_of(field) and namespace.text == "''":
        raise Unprintable(f"{field.path}: a namespaced policy can read only its own namespace")
    where = [] if tenant_of(field) else [namespace]
    return _as_dyn(call(f"resource.{method}", api_version, resource, *where, *rest))


def _as_dyn(answer: Code) -> Code:
    """Kyverno gives a lookup's answer the type `any`, which no macro accepts."""
    return call("dyn", answer)


def _config_map(printer: Printer, field: Field) -> Value:
    namespace = text_code(printer, field["namespace"].text() or "default")
    found = resource_call(
        "Get",
        field,
        literal("v1"),
        literal("configmaps"),
        namespace,
        text_code(printer, field["name"].text()),
    )
    printer.found.risks += 1
    return Value(found, "core.v1.ConfigMap", patterned=True)


def _api_call(printer: Printer, field: Field) -> Value:
    if field["default"]:
        raise Unprintable(f"{field.path}.default: CEL cannot put a default in the place of a failed call")
    posting = field["method"].text() == "POST"
    keys, values = (
        tuple(read_template(item[key]).tree for item in field["data"]) for key in ("key", "value")
    )
    body = [printer.value(tree.MapOf(keys, values)).code] if posting else []
    printer.found.risks += 1
    if field["service"]:
        return _searched(
            printer, Value(_as_dyn(_service_call(printer, field["service"], body))), field["jmesPath"]
        )
    marked = Marked(field["urlPath"].text())
    parts = _PATH.fullmatch(marked.text)
    if parts is None:
        raise Unprintable(
            f"{field.path}.urlPath: only a path to objects, with at most a labelSelector, is converted"
        )

    def part(text: str | None) -> Code:
        return printer.value(marked.joined(text or "")).code

    api_version, resource = parts["core"] or parts["version"], parts["resource"]
    known = (
        each
        for each in printer.found.schemas.kinds
        if (each.resource.api_version, each.resource.plural) == (api_version, resource)
    )
    type_name = next((each.type_name for each in known), ANY)
    where = (field, part(api_version), literal(resource), part(parts["namespace"]))
    if posting or parts["name"]:
        found = Value(
            resource_call("Post" if posting else "Get", *where, *(body or [part(parts["name"])])), type_name
        )
    else:
        labels = [pair.split("=") for pair in unquote(parts["labels"] or "").split(",") if pair]
        if any(len(pair) != 2 or pair[0].endswith("!") for pair in labels):
            raise Unprintable(f"{field.path}.urlPath: only a labelSelector of key=value pairs is converted")
        selector = code.map_of(
            [part(pair[0]) for pair in labels], [part(pair[1]) for pair in labels], alike=True
        )
        printer.found.schemas.types[f"{type_name}Listing"] = {"items": f"[]{type_name}"}
        found = Value(resource_call("List", *where, *([selector] if labels else [])), f"{type_name}Listing")
    return _searched(printer, found, field["jmesPath"])


def _service_call(printer: Printer, field: Field, body: list[Code]) -> Code:
    if tenant_of(field):
        raise Unprintable(f"{field.path}: a namespaced CEL policy cannot use http")
    client = (
        call("http.Client", text_code(printer, field["caBundle"].text()))
        if field["caBundle"].text()
        else Code("http")
    )
    names, values = (
        [text_code(printer, item[key].text()) for item in field["headers"]] for key in ("key", "value")
    )
    extra = [code.map_of(names, values, alike=True)] if names else []
    return client.call("Post" if body else "Get", text_code(printer, field["url"].text()), *body, *extra)


def _global_reference(printer: Printer, field: Field) -> Value:
    name, _, projection = field["name"].text().partition(".")
    if "{{" in field["name"].text():
        raise Unprintable(f"{field.path}.name: a name with variables is not converted")
    printer.found.risks += 1
    return _searched(
        printer, Value(call("globalContext.Get", literal(name), literal(projection))), field["jmesPath"]
    )


def _image_registry(printer: Printer, field: Field) -> Value:
    if field["imageRegistryCredentials"].value:
        raise Unprintable(f"{field.path}.imageRegistryCredentials: image.GetMetadata takes no credentials")
    printer.found.risks += 1
    printer.found.schemas.types.update(_IMAGE_TYPES)
    data = Value(
        _as_dyn(call("image.GetMetadata", text_code(printer, field["reference"].text()))), "ImageData"
    )
    return _searched(printer, data, field["jmesPath"])


_SOURCES: dict[str, Callable[[Printer, Field], Value]] = {
    "variable": _variable,
    "configMap": _config_map,
    "apiCall": _api_call,
    "globalReference": _global_reference,
    "imageRegistry": _image_registry,
}
