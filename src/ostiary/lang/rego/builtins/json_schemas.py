"""JSON Schema, drafts 4 to 7, by the `jsonschema` library: with RE2, within the budget, and with no fetching."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from fractions import Fraction
from functools import lru_cache
from typing import Any, TypeAlias

from jsonschema import Draft7Validator, ValidationError, validators
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT7

from ostiary.lang.regex import searcher
from ostiary.lang.rego.builtins.encodings import from_json
from ostiary.lang.rego.builtins.registry import Table
from ostiary.lang.rego.builtins.schema_errors import FORMATS, described
from ostiary.lang.rego.values import key_of, to_json
from ostiary.lang.scope import Context
from ostiary.model.errors import BudgetExceeded
from ostiary.model.lookups import LookupFailed
from ostiary.model.values import Json, JsonObject

_Errors: TypeAlias = Iterator[ValidationError]
_Keyword: TypeAlias = Callable[[Any, Json, Json, JsonObject], _Errors | None]

_KEYWORD_COST = 20
_BOUNDS = (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum"))
_paying: ContextVar[Context] = ContextVar("paying")


@contextmanager
def _paid_by(context: Context) -> Iterator[None]:
    token = _paying.set(context)
    try:
        yield
    except RecursionError:
        raise BudgetExceeded from None
    except Unresolvable as error:
        raise LookupFailed(f"a JSON schema is never fetched; put {error.ref} under definitions") from None
    finally:
        _paying.reset(token)


def _pattern(_: Any, pattern: str, value: Json, __: JsonObject) -> _Errors:
    if isinstance(value, str) and not searcher(pattern)(value):
        yield ValidationError("")


def _pattern_properties(validator: Any, patterns: JsonObject, value: Json, _: JsonObject) -> _Errors:
    for pattern, schema in patterns.items() if isinstance(value, dict) else ():
        _paying.get().charge(sum(1 + len(key) // 64 for key in value))
        for key in filter(searcher(pattern), value):
            yield from validator.descend(value[key], schema, path=key)


def _additional_properties(validator: Any, rest: Json, value: Json, schema: JsonObject) -> _Errors:
    patterns = list(map(searcher, schema.get("patternProperties", ())))
    for key in value if isinstance(value, dict) else ():
        _paying.get().charge(len(patterns) * (1 + len(key) // 64))
        if key not in schema.get("properties", ()) and not any(each(key) for each in patterns):
            yield from (
                [ValidationError(key)] if rest is False else validator.descend(value[key], rest, path=key)
            )


def _required(_: Any, names: list[str], value: Json, __: JsonObject) -> _Errors:
    return (ValidationError(name) for name in names if isinstance(value, dict) and name not in value)


def _unique_items(_: Any, wanted: bool, value: Json, __: JsonObject) -> _Errors:
    """The library's own compares each pair."""
    first: dict[object, int] = {}
    for at, item in enumerate(value if wanted and isinstance(value, list) else ()):
        if first.setdefault(key := key_of(item), at) != at:
            yield ValidationError(f"{first[key]},{at}")
            first[key] = at


def _multiple_of(validator: Any, step: Json, value: Json, _: JsonObject) -> _Errors:
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError("")


def _format(_: Any, name: str, value: Json, __: JsonObject) -> _Errors:
    if isinstance(value, str) and name in FORMATS and not FORMATS[name](value):
        yield ValidationError("")


def _metered(keyword: _Keyword) -> _Keyword:
    def run(validator: Any, argument: Json, value: Json, schema: JsonObject) -> _Errors:
        context = _paying.get()
        sizes = (
            len(each) // 64 if isinstance(each, str) else len(each)
            for each in (argument, value)
            if isinstance(each, str | list | dict)
        )
        context.charge(_KEYWORD_COST + sum(sizes))
        for error in keyword(validator, argument, value, schema) or ():
            if not error.relative_schema_path:  # It is new, and its message may quote the whole value.
                context.charge(_KEYWORD_COST + len(error.message) // 8)
            yield error

    return run


_KEYWORDS = Draft7Validator.VALIDATORS | {
    "pattern": _pattern,
    "patternProperties": _pattern_properties,
    "additionalProperties": _additional_properties,
    "required": _required,
    "uniqueItems": _unique_items,
    "multipleOf": _multiple_of,
    "format": _format,
}
_Validator = validators.extend(Draft7Validator, {name: _metered(each) for name, each in _KEYWORDS.items()})
# Naming a draft would have the library change to its own validator, which is neither metered nor on RE2.
_META_SCHEMA = {
    key: value for key, value in Draft7Validator.META_SCHEMA.items() if key not in ("$schema", "$id")
}


def _as_draft_7(schema: Json, references: list[str]) -> None:
    """Rewrite in place what draft 4 spells otherwise, and note each `$ref`."""
    if not isinstance(schema, dict):
        return
    schema.pop("$schema", None)
    if isinstance(schema.get("$ref"), str):
        references.append(schema["$ref"])
    if isinstance(schema.get("id"), str):
        schema.setdefault("$id", schema.pop("id"))
    for bound, exclusive in _BOUNDS:
        if isinstance(schema.get(exclusive), bool) and bound in schema and schema.pop(exclusive):
            schema[exclusive] = schema.pop(bound)
    for key, value in schema.items():
        # A `$ref` can lead anywhere but into data.
        if key in ("properties", "patternProperties", "definitions", "$defs", "dependencies"):
            value = list(value.values()) if isinstance(value, dict) else None
        if key not in ("enum", "const", "default", "examples"):
            for inner in value if isinstance(value, list) else [value]:
                _as_draft_7(inner, references)


@lru_cache(maxsize=64)
def _compiled(text: str) -> Any:
    """Raises ValueError for what is no schema. With an empty registry the library fetches nothing."""
    schema, references = from_json(text), list[str]()
    _as_draft_7(schema, references)
    if '"$schema":"' in json.dumps(schema, separators=(",", ":")):
        raise LookupFailed("a JSON schema may hold $schema only as a keyword")
    if fault := next(_Validator(_META_SCHEMA, registry=Registry()).iter_errors(schema), None):
        raise ValueError(next(described(fault))["error"])
    root = DRAFT7.create_resource(schema)
    resolver = Registry().with_resource(root.id() or "", root).crawl().resolver(root.id() or "")
    for reference in references:
        try:
            resolver.lookup(reference)
        except Unresolvable:
            if reference.startswith("#"):
                raise ValueError(f"the reference {reference} leads nowhere") from None
            raise
    return _Validator(schema, registry=Registry())


def _validator_for(context: Context, schema: Json) -> Any:
    if not isinstance(schema, str | list | dict):
        raise ValueError("wrong type, expected string or object")
    text = schema if isinstance(schema, str) else json.dumps(to_json(schema))
    try:
        from_json(text)
    except ValueError:
        raise ValueError("invalid JSON string") from None
    context.charge(_KEYWORD_COST + len(text) // 4)
    # A schema is paid for by its size, so that what the cache holds changes no verdict.
    with _paid_by(Context(context.request, context.facts)):
        return _compiled(text)


def _verify(context: Context, schema: Json) -> Json:
    try:
        _validator_for(context, schema)
    except ValueError as error:
        return [False, f"jsonschema: {error}"]
    return [True, None]


def _match(context: Context, document: str | list[Json] | dict[Json, Json], schema: Json) -> Json:
    value = from_json(document) if isinstance(document, str) else to_json(document)
    validator = _validator_for(context, schema)
    with _paid_by(context):
        errors = [each for error in validator.iter_errors(value) for each in described(error)]
    return [not errors, errors]


FUNCTIONS: Table = {"json.match_schema": _match, "json.verify_schema": _verify}
