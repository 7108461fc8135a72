"""Compiles context entries and their lookups."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeAlias

from ostiary.analysis.reads import names_queried
from ostiary.backends.python.expressions.templates import FillText, compile_text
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
from ostiary.lang.jmespath.authored import mark_authored
from ostiary.lang.jmespath.compiler import compile_node, compile_search
from ostiary.lang.jmespath.interpreter import interpret
from ostiary.lang.jmespath.names import SUPPLIED, NoValue
from ostiary.lang.jmespath.values import Unresolved
from ostiary.lang.program import Program
from ostiary.lang.scope import Scope, UnknownName
from ostiary.model.errors import EvalError
from ostiary.model.image_reference import qualified
from ostiary.model.lookups import ApiCall, GetObject, GlobalEntry, HttpCall, ImageData, LookupFailed, NoSource
from ostiary.model.nesting import dump_json
from ostiary.model.values import Json

_Load: TypeAlias = Callable[[Scope], Json]


def compile_entry(entry: ContextEntry) -> Program:
    name, source, looks_up, load = entry.name, entry.source, entry.looks_up, _loader(entry)
    top, *inner = name.split(".")
    # Whoever may write a ConfigMap that the author names is an author too; not so where the request chooses it.
    holds_templates = isinstance(source, ConfigMapLookup) and all(
        isinstance(part.tree, tree.Literal) for part in (source.name, source.namespace)
    )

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
        return Program(run, name, names_queried(entry))
    return Program(lambda scope: _nested(scope, top, inner, run(scope)), name)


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


def _loader(entry: ContextEntry) -> _Load:
    load = _source(entry.source)
    if entry.search:
        load = _searched(load, entry.search)
    if entry.default:
        or_default = _unless_failed if entry.looks_up else _unless_null
        load = or_default(load, _source(entry.default))
    return load


def _searched(load: _Load, query: JmesPath) -> _Load:
    search = compile_search(query.tree)
    return lambda scope: search(scope, load(scope))


def _unless_null(load: _Load, default: _Load) -> _Load:
    def or_default(scope: Scope) -> Json:
        with suppress(EvalError):
            if (found := load(scope)) is not None:
                return found
        return default(scope)

    return or_default


def _unless_failed(load: _Load, default: _Load) -> _Load:
    def or_default(scope: Scope) -> Json:
        try:
            return load(scope)
        except NoSource:
            raise
        except LookupFailed:
            return default(scope)

    return or_default


def _source(source: Authored | JmesPath | EntryLookup) -> _Load:
    match source:
        case JmesPath():
            return compile_node(source.tree)
        case Authored():
            return _authored(source.template.tree)
        case ConfigMapLookup():
            return _config_map(source)
        case ApiLookup():
            path, method, body = compile_text(source.path), source.method, _body(source)
            return lambda scope: scope.context.lookup(ApiCall(path(scope), method, body(scope)))
        case ServiceLookup():
            return _service_call(source)
        case GlobalLookup():
            name = compile_text(source.name)
            return lambda scope: scope.context.lookup(GlobalEntry(*name(scope).split(".", 1)))
        case ImageLookup(reference, pull_secrets, insecure, providers):
            image = compile_text(reference)
            return lambda scope: scope.context.lookup(
                ImageData(qualified(image(scope)), pull_secrets, insecure, providers)
            )


def _authored(template: tree.Node) -> _Load:
    """What a value holds apart from its own variables may serve as a template."""
    fill = compile_node(template)
    written = [part.value for part in tree.walk(template) if isinstance(part, tree.Literal)]

    def load(scope: Scope) -> Json:
        mark_authored(scope.context, written)
        return fill(scope)

    return load


def _config_map(lookup: ConfigMapLookup) -> _Load:
    name, namespace = compile_text(lookup.name), compile_text(lookup.namespace)

    def load(scope: Scope) -> Json:
        query = GetObject("v1", "configmaps", namespace(scope) or "default", name(scope), watched=True)
        found = scope.context.lookup(query)
        if found is None:
            raise LookupFailed(f'configmaps "{query.name}" not found in namespace {query.namespace}')
        return {"data": found.get("data"), "metadata": found.get("metadata")}

    return load


def _body(lookup: ApiLookup | ServiceLookup) -> FillText:
    if lookup.method != "POST":
        return lambda _: ""
    data = compile_node(lookup.data.tree)
    return lambda scope: dump_json(data(scope)).decode()


def _service_call(lookup: ServiceLookup) -> _Load:
    url, ca_bundle = compile_text(lookup.url), compile_text(lookup.ca_bundle)
    method, body, headers = lookup.method, _body(lookup), compile_node(lookup.headers.tree)

    def call(scope: Scope) -> Json:
        pairs = tuple((name, str(value)) for name, value in headers(scope).items())
        query = HttpCall(url(scope), method, body(scope), pairs, ca_bundle(scope))
        reply = scope.context.lookup(query)
        if not 200 <= reply["status"] < 300:
            raise LookupFailed(f"{query.url} answered with HTTP status {reply['status']}")
        return reply["body"]

    return call
