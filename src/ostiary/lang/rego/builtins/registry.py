"""The table of built-ins. A function's annotations say which argument types it is defined for."""

from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module
from types import UnionType
from typing import Any, NamedTuple, get_args, get_origin

from ostiary.lang.scope import Context
from ostiary.model.values import Json

Table = Mapping[str, Callable[..., Json]]

# Each has a table FUNCTIONS, and perhaps CHEAP for those that cost at most a copy and never raise.
_FAMILIES = (
    "operators",
    "collections",
    "objects",
    "strings",
    "patterns",
    "conversions",
    "encodings",
    "times",
    "networks",
)
# These are imported only for a policy that calls them. Each has the names that start so.
_RARE_FAMILIES = {
    "aws": ("providers.aws.",),
    "certificates": ("crypto.x509.", "crypto.parse_private_keys"),
    "glob_overlap": ("regex.globs_match",),
    "hmacs": ("crypto.hmac.",),
    "identifiers": ("uri.", "uuid."),
    "json_schemas": ("json.match_schema", "json.verify_schema"),
    "module_trees": ("rego.parse_module",),
    "outside": ("external_data", "http.send"),
    "text_templates": ("strings.render_template",),
    "web_tokens": ("io.jwt.",),
}


class Builtin(NamedTuple):
    function: Callable[..., Json]
    types: tuple[tuple[type, ...], ...]  # for each parameter; empty when any will do
    takes_context: bool
    is_cheap: bool


def builtin_named(name: str) -> Builtin | None:
    rare = tuple(family for family, starts in _RARE_FAMILIES.items() if name.startswith(starts))
    return (_table(rare) if rare else common_builtins()).get(name)


def common_builtins() -> dict[str, Builtin]:
    return _table(_FAMILIES)


def builtins() -> dict[str, Builtin]:
    """All of them, which imports every family."""
    return _table((*_FAMILIES, *_RARE_FAMILIES))


@cache
def _table(families: tuple[str, ...]) -> dict[str, Builtin]:
    table: dict[str, Builtin] = {}
    for family in families:
        module = import_module(f"{__package__}.{family}")
        for is_cheap, functions in ((False, module.FUNCTIONS), (True, getattr(module, "CHEAP", {}))):
            table |= {name: _describe(function, is_cheap) for name, function in functions.items()}
    return table


def _describe(function: Callable[..., Json], is_cheap: bool) -> Builtin:
    code = function.__code__
    annotations = [function.__annotations__.get(name, Any) for name in code.co_varnames[: code.co_argcount]]
    takes_context = annotations[:1] == [Context]
    return Builtin(function, tuple(map(_classes, annotations[takes_context:])), takes_context, is_cheap)


def _classes(annotation: Any) -> tuple[type, ...]:
    if annotation is Any:
        return ()
    options = get_args(annotation) if isinstance(annotation, UnionType) else (annotation,)
    return tuple(get_origin(option) or option for option in options)
