"""The names that a rule can read, in CEL: the request, and context entries with their lookups."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from urllib.parse import unquote

from msgspec.structs import replace

from ostiary.dialects.classic.expressions import read_query, read_template
from ostiary.dialects.classic.tenancy import tenant_of
from ostiary.documents.fields import Field
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.templates import Marked, parse_text
from ostiary.tools.migrating import code
from ostiary.tools.migrating.cel_syntax import looks_up, reads_name
from ostiary.tools.migrating.code import TRUE, Code, Unconvertible, call, literal, negate
from ostiary.tools.migrating.copied_cel import IS_ABSENT
from ostiary.tools.migrating.images import images_of
from ostiary.tools.migrating.translator import REVIEW_TYPES, Findings, Translator
from ostiary.tools.migrating.values import ANY, Value, constant, either, settled

_PATH = re.compile(
    r"/(?:api/(?P<core>v1)|apis/(?P<version>[^/]+/[^/]+))(?:/namespaces/(?P<namespace>[^/?]+)(?=/))?"
    r"/(?P<resource>[a-z0-9]+)(?:/(?P<name>[^/?]+))?/?(?:\?labelSelector=(?P<labels>[^&]+))?"
)
_IMAGE_TYPES = {
    "ImageData": {"config": "ImageFile"},
    "ImageFile": {"config": "ImageConfig"},
    "ImageConfig": {"Env": "[]string", "User": "string"},
}


def request_translator(
    found: Findings, type_name: str, operations: Sequence[str], *, of_old: bool = False
) -> Translator:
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
    return Translator(found, {"images": _images}, {}).bind(**names)


def _images(translator: Translator) -> Value:
    return declared(translator, "images", images_of(translator))


def with_context(translator: Translator, entries: Field, *, declare: bool = True) -> Translator:
    """Add the entries. With `declare` each becomes a variable when first read, if there can be variables."""
    for at, entry in enumerate(entries):
        name = entry["name"].text()
        if "." in name:
            raise Unconvertible(f"{entry.path}: a name with a dot is not converted")
        again = any(other["name"].text() == name for other in list(entries)[at + 1 :])
        as_variable = re.sub(r"\W", "_", name) + str(at + 1) * again if declare else ""
        translator = replace(
            translator, names={**translator.names, name: partial(_load, translator, entry, as_variable)}
        )
    return translator


def _load(outer: Translator, entry: Field, as_variable: str, reader: Translator) -> Value:
    translator = replace(outer, variables=reader.variables, taken=reader.taken | outer.taken)
    source = next(key for key in _SOURCES if entry[key])
    value = _SOURCES[source](translator, entry[source])
    return declared(translator, as_variable, value) if as_variable else value


def declared(translator: Translator, name: str, value: Value) -> Value:
    if translator.variables is None or value.present is not TRUE or value.fallback or value.is_constant:
        return value
    if translator.variables.setdefault(name, value.code).text != value.code.text:
        return declared(translator, name + "Before", value)
    return replace(value, code=Code(f"variables.{name}"), keys_of=None)


def _searched(translator: Translator, value: Value, query: Field) -> Value:
    if not query.text():
        return value
    return settled(translator.value(read_query(query, rooted_at_scope=False), value).lenient())


def _variable(translator: Translator, field: Field) -> Value:
    risks = translator.found.risks
    if field["value"]:
        value = _searched(translator, translator.value(read_template(field["value"])), field["jmesPath"])
    else:
        value = replace(translator, forgiving=bool(field["default"])).value(read_query(field["jmesPath"]))
    if not field["default"]:
        return settled(translator.strict(value))
    value, default = settled(value.lenient()), translator.plain(read_template(field["default"]))
    may_look_up = looks_up(value.code) or reads_name(value.code, "variables")
    if translator.found.risks > risks and not may_look_up:
        raise Unconvertible(f"{field.path}.default: CEL cannot put a default in the place of an error")
    if may_look_up:
        translator.note(
            f"{field.path}.default stands in for a missing key, and no longer for a lookup that fails"
        )
    if default.is_constant:
        return replace(
            value.or_else(default.constant), type=value.type if value.kind == default.kind else ANY
        )
    return either(value.present, value.sure(), default)


def text_code(translator: Translator, text: str) -> Code:
    return translator.value(parse_text(text)).code


def resource_call(
    method: str, field: Field, api_version: Code, resource: Code, namespace: Code, *rest: Code
) -> Code:
    """A namespaced policy names no namespace, and gets its own."""
    if tenant_of(field) and namespace.text == "''":
        raise Unconvertible(f"{field.path}: a namespaced policy can read only its own namespace")
    where = [] if tenant_of(field) else [namespace]
    return _as_dyn(call(f"resource.{method}", api_version, resource, *where, *rest))


def _as_dyn(answer: Code) -> Code:
    """Kyverno gives a lookup's answer the type `any`, which no macro accepts."""
    return call("dyn", answer)


def _config_map(translator: Translator, field: Field) -> Value:
    namespace = text_code(translator, field["namespace"].text() or "default")
    found = resource_call(
        "Get",
        field,
        literal("v1"),
        literal("configmaps"),
        namespace,
        text_code(translator, field["name"].text()),
    )
    translator.found.risks += 1
    return Value(found, "core.v1.ConfigMap", patterned=True)


def _api_call(translator: Translator, field: Field) -> Value:
    if field["default"]:
        raise Unconvertible(f"{field.path}.default: CEL cannot put a default in the place of a failed call")
    posting = field["method"].text() == "POST"
    keys, values = (tuple(read_template(item[key]) for item in field["data"]) for key in ("key", "value"))
    body = [translator.value(tree.MapOf(keys, values)).code] if posting else []
    translator.found.risks += 1
    if field["service"]:
        return _searched(
            translator, Value(_as_dyn(_service_call(translator, field["service"], body))), field["jmesPath"]
        )
    marked = Marked(field["urlPath"].text())
    parts = _PATH.fullmatch(marked.text)
    if parts is None:
        raise Unconvertible(
            f"{field.path}.urlPath: only a path to objects, with at most a labelSelector, is converted"
        )

    def part(text: str | None) -> Code:
        return translator.value(marked.joined(text or "")).code

    api_version, resource = parts["core"] or parts["version"], parts["resource"]
    known = (
        each
        for each in translator.found.schemas.kinds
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
            raise Unconvertible(f"{field.path}.urlPath: only a labelSelector of key=value pairs is converted")
        selector = code.map_of(
            [part(pair[0]) for pair in labels], [part(pair[1]) for pair in labels], alike=True
        )
        translator.found.schemas.types[f"{type_name}Listing"] = {"items": f"[]{type_name}"}
        found = Value(resource_call("List", *where, *([selector] if labels else [])), f"{type_name}Listing")
    return _searched(translator, found, field["jmesPath"])


def _service_call(translator: Translator, field: Field, body: list[Code]) -> Code:
    if tenant_of(field):
        raise Unconvertible(f"{field.path}: a namespaced CEL policy cannot use http")
    client = (
        call("http.Client", text_code(translator, field["caBundle"].text()))
        if field["caBundle"].text()
        else Code("http")
    )
    names, values = (
        [text_code(translator, item[key].text()) for item in field["headers"]] for key in ("key", "value")
    )
    extra = [code.map_of(names, values, alike=True)] if names else []
    return client.call("Post" if body else "Get", text_code(translator, field["url"].text()), *body, *extra)


def _global_reference(translator: Translator, field: Field) -> Value:
    name, _, projection = field["name"].text().partition(".")
    if "{{" in field["name"].text():
        raise Unconvertible(f"{field.path}.name: a name with variables is not converted")
    translator.found.risks += 1
    return _searched(
        translator, Value(call("globalContext.Get", literal(name), literal(projection))), field["jmesPath"]
    )


def _image_registry(translator: Translator, field: Field) -> Value:
    if field["imageRegistryCredentials"].value:
        raise Unconvertible(f"{field.path}.imageRegistryCredentials: image.GetMetadata takes no credentials")
    translator.found.risks += 1
    translator.found.schemas.types.update(_IMAGE_TYPES)
    data = Value(
        _as_dyn(call("image.GetMetadata", text_code(translator, field["reference"].text()))), "ImageData"
    )
    return _searched(translator, data, field["jmesPath"])


_SOURCES: dict[str, Callable[[Translator, Field], Value]] = {
    "variable": _variable,
    "configMap": _config_map,
    "apiCall": _api_call,
    "globalReference": _global_reference,
    "imageRegistry": _image_registry,
}
