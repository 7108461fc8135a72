"""Context entries. Each is a Binding, so it is loaded only if something reads it."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeAlias

from ostiary.dialects.admission.signers import read_access
from ostiary.dialects.classic.expressions import (
    expressions_in,
    read_query,
    read_template,
    read_text,
)
from ostiary.dialects.classic.tenancy import refuse_other_namespace, tenant_of
from ostiary.documents.fields import Field
from ostiary.lang.jmespath import tree
from ostiary.lang.jmespath.authored import mark_authored
from ostiary.lang.jmespath.compiler import compile_node, compile_search
from ostiary.lang.jmespath.interpreter import interpret
from ostiary.lang.jmespath.names import SUPPLIED, NoValue
from ostiary.lang.jmespath.templates import has_variables
from ostiary.lang.jmespath.values import Unresolved
from ostiary.lang.program import CompiledBinding as Binding
from ostiary.lang.program import Program
from ostiary.lang.scope import Scope, UnknownName
from ostiary.model.errors import EvalError
from ostiary.model.lookups import ApiCall, GetObject, GlobalEntry, HttpCall, ImageData, LookupFailed, NoSource
from ostiary.model.nesting import dump_json
from ostiary.model.values import Json

Load: TypeAlias = Callable[[Scope], Json]


def read_context(field: Field) -> tuple[Binding, ...]:
    return tuple(map(_read_entry, field))


def _read_entry(field: Field) -> Binding:
    name = field.only("name", *_SOURCES)["name"].required().text()
    given = [key for key in _SOURCES if field[key]]
    if len(given) != 1:
        raise field.error(f"needs exactly one of {', '.join(_SOURCES)}")
    load = _SOURCES[given[0]](field[given[0]])
    reads = tree.names_read(*(node for _, node in expressions_in(field[given[0]])))

    top, *inner = name.split(".")
    looks_up = given[0] != "variable"
    # Whoever may write a ConfigMap that the author names is an author too; not so where the request chooses it.
    holds_templates = given[0] == "configMap" and not has_variables(field["configMap"].value)

    def run(scope: Scope) -> Json:
        if looks_up and _is_supplied(scope, top):
            if holds_templates and scope.parent is not None:
                mark_authored(scope.context, interpret(tree.Name(top), scope.parent))
            raise NoSource(f"{name} is not looked up, since a value was supplied for it")
        try:
            value = load(scope)
        except NoSource:
            raise
        except EvalError as error:  # No expression that reads the name absorbs either of these.
            kind = Unresolved if isinstance(error, Unresolved) else EvalError
            raise kind(f"failed to load the context entry {name}: {error}") from None
        if holds_templates:
            mark_authored(scope.context, value["data"])
        if value is None and not (looks_up or inner):
            raise NoValue(f"the variable {name} is null; give it a default")
        return value

    if not inner:
        return Binding(name, Program(run, given[0], reads))
    return Binding(top, Program(lambda scope: _nested(scope, top, inner, run(scope)), given[0]))


def _is_supplied(scope: Scope, name: str) -> bool:
    try:
        return name in scope[SUPPLIED]
    except UnknownName:
        return False


def _nested(scope: Scope, top: str, path: list[str], value: Json) -> Json:
    """An entry named `a.b` adds `b` to whatever `a` already holds."""

    def within(outer: Json, keys: list[str]) -> Json:
        outer = outer if isinstance(outer, dict) else {}
        return outer | {keys[0]: within(outer.get(keys[0]), keys[1:])} if keys else value

    with suppress(UnknownName):
        return within(scope[top], path)
    return within(None, path)


def _searched(load: Load, field: Field) -> Load:
    """Apply an entry's `jmesPath` to what it loads."""
    if not field.text():
        return load
    search = compile_search(read_query(field, rooted_at_scope=False))
    return lambda scope: search(scope, load(scope))


def _authored(field: Field) -> Load:
    """Compile a variable's value. What it holds apart from its own variables may serve as a template."""
    template = read_template(field)
    fill = compile_node(template)
    written = [part.value for part in tree.walk(template) if isinstance(part, tree.Literal)]

    def load(scope: Scope) -> Json:
        mark_authored(scope.context, written)
        return fill(scope)

    return load


def _variable(field: Field) -> Load:
    field.only("value", "jmesPath", "default")
    if field["value"]:
        load = _searched(_authored(field["value"]), field["jmesPath"])
    elif field["jmesPath"].text():
        load = compile_node(tree.Variable(read_query(field["jmesPath"]), field["jmesPath"].text()))
    else:
        raise field.error("needs a value or a jmesPath")
    if not field["default"]:
        return load
    default = _authored(field["default"])

    def or_default(scope: Scope) -> Json:
        with suppress(EvalError):
            if (found := load(scope)) is not None:
                return found
        return default(scope)

    return or_default


def _config_map(field: Field) -> Load:
    field.only("name", "namespace")
    refuse_other_namespace(field["namespace"])
    name = read_text(field["name"].required())
    namespace = read_text(field["namespace"], tenant_of(field) or "default")

    def load(scope: Scope) -> Json:
        query = GetObject("v1", "configmaps", namespace(scope) or "default", name(scope), watched=True)
        found = scope.context.lookup(query)
        if found is None:
            raise LookupFailed(f'configmaps "{query.name}" not found in namespace {query.namespace}')
        return {"data": found.get("data"), "metadata": found.get("metadata")}

    return load


def _api_call(field: Field) -> Load:
    field.only("urlPath", "service", "method", "data", "default", "jmesPath")
    if bool(field["urlPath"].text()) == bool(field["service"]):
        raise field.error("needs either a urlPath or a service; give exactly one")
    method = field["method"].choice(("GET", "POST"), "GET")
    data = compile_node(_read_pairs(field["data"]))

    def body(scope: Scope) -> str:
        return dump_json(data(scope)).decode() if method == "POST" else ""

    if field["service"]:
        call = _service_call(field["service"], method, body)
    else:
        call = _server_call(read_text(field["urlPath"]), method, body)
    load = _searched(call, field["jmesPath"])
    if not field["default"]:
        return load
    default = compile_node(read_template(field["default"]))

    def or_default(scope: Scope) -> Json:
        try:
            return load(scope)
        except NoSource:
            raise
        except LookupFailed:
            return default(scope)

    return or_default


def _read_pairs(field: Field) -> tree.Node:
    pairs = [item.only("key", "value") for item in field]
    keys = tuple(tree.Text((read_template(pair["key"].required()),)) for pair in pairs)
    return tree.MapOf(keys, tuple(read_template(pair["value"]) for pair in pairs))


def _server_call(path: Callable[[Scope], str], method: str, body: Callable[[Scope], str]) -> Load:
    return lambda scope: scope.context.lookup(ApiCall(path(scope), method, body(scope)))


def _service_call(field: Field, method: str, body: Callable[[Scope], str]) -> Load:
    field.only("url", "caBundle", "headers")
    url, ca_bundle = read_text(field["url"].required()), read_text(field["caBundle"])
    headers = compile_node(_read_pairs(field["headers"]))

    def call(scope: Scope) -> Json:
        pairs = tuple((name, str(value)) for name, value in headers(scope).items())
        query = HttpCall(url(scope), method, body(scope), pairs, ca_bundle(scope))
        reply = scope.context.lookup(query)
        if not 200 <= reply["status"] < 300:
            raise LookupFailed(f"{query.url} answered with HTTP status {reply['status']}")
        return reply["body"]

    return call


def _global_reference(field: Field) -> Load:
    name = read_text(field.only("name", "jmesPath")["name"].required())
    return _searched(
        lambda scope: scope.context.lookup(GlobalEntry(*name(scope).split(".", 1))), field["jmesPath"]
    )


def _image_registry(field: Field) -> Load:
    field.only("reference", "jmesPath", "imageRegistryCredentials")
    reference = read_text(field["reference"].required())
    access = read_access(field["imageRegistryCredentials"])
    return _searched(
        lambda scope: scope.context.lookup(ImageData(reference(scope), access.pull_secrets, access.insecure)),
        field["jmesPath"],
    )


_SOURCES: dict[str, Callable[[Field], Load]] = {
    "variable": _variable,
    "configMap": _config_map,
    "apiCall": _api_call,
    "globalReference": _global_reference,
    "imageRegistry": _image_registry,
}
