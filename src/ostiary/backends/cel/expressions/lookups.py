"""Lookups in CEL, as calls to Kyverno's libraries."""

import re
from urllib.parse import unquote

from ostiary.backends.cel.expressions.printer import Printer
from ostiary.backends.cel.expressions.splices import from_marks, with_marks
from ostiary.backends.cel.expressions.values import ANY, Value
from ostiary.backends.cel.text.code import Code, call, literal, map_of
from ostiary.backends.cel.unprintable import Unprintable, printing
from ostiary.ir.context import (
    ApiLookup,
    ConfigMapLookup,
    EntryLookup,
    GlobalLookup,
    ImageLookup,
    ServiceLookup,
)
from ostiary.lang.jmespath import tree

_PATH = re.compile(
    r"/(?:api/(?P<core>v1)|apis/(?P<version>[^/]+/[^/]+))(?:/namespaces/(?P<namespace>[^/?]+)(?=/))?"
    r"/(?P<resource>[a-z0-9]+)(?:/(?P<name>[^/?]+))?/?(?:\?labelSelector=(?P<labels>[^&]+))?"
)
_IMAGE_TYPES = {
    "ImageData": {"config": "ImageFile"},
    "ImageFile": {"config": "ImageConfig"},
    "ImageConfig": {"Env": "[]string", "User": "string"},
}


def print_lookup(printer: Printer, lookup: EntryLookup) -> Value:
    printer.found.risks += 1
    with printing(lookup.origin):
        value = _answer(printer, lookup)
        printer.destination.checked(value.code)
    return value


def resource_call(
    printer: Printer, method: str, api_version: Code, resource: Code, namespace: Code, *rest: Code
) -> Code:
    confined = printer.destination.confined
    if confined and namespace.text == "''":
        raise Unprintable("a namespaced policy can read only its own namespace")
    return _as_dyn(
        call(f"resource.{method}", api_version, resource, *([] if confined else [namespace]), *rest)
    )


def _as_dyn(answer: Code) -> Code:
    """Kyverno gives a lookup's answer the type `any`, which no macro accepts."""
    return call("dyn", answer)


def _answer(printer: Printer, lookup: EntryLookup) -> Value:
    match lookup:
        case ConfigMapLookup(name, namespace):
            place = (printer.read(each).code for each in (namespace, name))
            found = resource_call(printer, "Get", literal("v1"), literal("configmaps"), *place)
            return Value(found, "core.v1.ConfigMap", patterned=True)
        case ApiLookup():
            return _server_call(printer, lookup)
        case ServiceLookup():
            return Value(_as_dyn(_service_call(printer, lookup)))
        case GlobalLookup(name):
            if not isinstance(name.tree, tree.Literal):
                raise Unprintable("a name with variables is not converted", name.origin)
            entry, _, projection = name.tree.value.partition(".")
            return Value(call("globalContext.Get", literal(entry), literal(projection)))
        case ImageLookup(reference, pull_secrets, insecure, providers):
            if pull_secrets or insecure or providers:
                raise Unprintable("image.GetMetadata takes no imageRegistryCredentials")
            printer.found.schemas.types.update(_IMAGE_TYPES)
            return Value(_as_dyn(call("image.GetMetadata", printer.read(reference).code)), "ImageData")


def _body(printer: Printer, lookup: ApiLookup | ServiceLookup) -> list[Code]:
    return [printer.read(lookup.data).code] if lookup.method == "POST" else []


def _server_call(printer: Printer, lookup: ApiLookup) -> Value:
    variables: list[tree.Node] = []
    body, parts = _body(printer, lookup), _PATH.fullmatch(with_marks(lookup.path.tree, variables))
    if parts is None:
        problem = "only a path to objects, with at most a labelSelector, is converted"
        raise Unprintable(problem, lookup.path.origin)

    def part(text: str | None) -> Code:
        return printer.value(from_marks(text or "", variables)).code

    api_version, resource, schemas = (
        parts["core"] or parts["version"],
        parts["resource"],
        printer.found.schemas,
    )
    known = (
        each
        for each in schemas.kinds
        if (each.resource.api_version, each.resource.plural) == (api_version, resource)
    )
    type_name = next((each.type_name for each in known), ANY)
    where = (part(api_version), literal(resource), part(parts["namespace"]))
    if body:
        return Value(resource_call(printer, "Post", *where, *body), type_name)
    if parts["name"]:
        return Value(resource_call(printer, "Get", *where, part(parts["name"])), type_name)
    labels = [pair.split("=") for pair in unquote(parts["labels"] or "").split(",") if pair]
    if any(len(pair) != 2 or pair[0].endswith("!") for pair in labels):
        raise Unprintable("only a labelSelector of key=value pairs is converted", lookup.path.origin)
    selector = map_of([part(key) for key, _ in labels], [part(value) for _, value in labels], alike=True)
    schemas.types[f"{type_name}Listing"] = {"items": f"[]{type_name}"}
    return Value(
        resource_call(printer, "List", *where, *([selector] if labels else [])), f"{type_name}Listing"
    )


def _service_call(printer: Printer, lookup: ServiceLookup) -> Code:
    if printer.destination.confined:
        raise Unprintable("a namespaced CEL policy cannot use http")
    body, bundle, headers = _body(printer, lookup), printer.read(lookup.ca_bundle), lookup.headers.tree
    client = Code("http") if bundle.constant == "" else call("http.Client", bundle.code)
    extra = []
    if isinstance(headers, tree.MapOf) and headers.keys:
        names, values = (
            [printer.value(tree.Text((each,))).code for each in part]
            for part in (headers.keys, headers.values)
        )
        extra.append(map_of(names, values, alike=True))
    return client.call("Post" if body else "Get", printer.read(lookup.url).code, *body, *extra)
