"""What a value may be: any of several variants. With ANY among them, or with none, nothing is known."""

from collections.abc import Iterable
from functools import cached_property
from types import NoneType
from typing import TypeAlias

from msgspec import Struct

from ostiary.analysis.schemas import ANY, INT_OR_STRING, QUANTITY
from ostiary.lang.cel.values import Optional, kind_name
from ostiary.model.values import Json

HOLE = "\0"  # in a text, a part that is known only at run time

_MAX_VARIANTS = 64


class Stated(Struct, frozen=True):
    """A scalar that stands in the policy."""

    value: Json
    kind: type  # which keeps True apart from 1


class Spliced(Struct, frozen=True):
    """A string with holes in it."""

    text: str


class BuiltList(Struct, frozen=True, eq=False, dict=True):
    items: "tuple[Types, ...]"

    @cached_property
    def item(self) -> "Types":
        return union(self.items)


class BuiltMap(Struct, frozen=True, eq=False, dict=True):
    fields: "dict[str, Types]"
    open: bool = False  # has other keys too
    odd_key: "Types" = ()  # one of those that is no string

    @cached_property
    def value(self) -> "Types":
        return UNKNOWN if self.open else union(self.fields.values())


class Maybe(Struct, frozen=True, eq=False):
    """CEL's optional."""

    value: "Types"


# A string is a type of `schemas`, and a class is one of CEL's own, such as a timestamp.
Variant: TypeAlias = str | type | Stated | Spliced | BuiltList | BuiltMap | Maybe
Types: TypeAlias = tuple[Variant, ...]

UNKNOWN: Types = (ANY,)
STRING: Types = ("string",)
BOOLEAN: Types = ("boolean",)
INTEGER: Types = ("integer",)
NUMBER: Types = ("number",)

# The API server writes every quantity as a string.
_CLASSES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "boolean": (bool,),
    "integer": (int,),
    "number": (int, float),
    QUANTITY: (str,),
    INT_OR_STRING: (int, str),
}
_OF_CLASS: dict[type, str] = {str: "string", bool: "boolean", int: "integer", list: "[]any", dict: "{}any"}
_WORDS: dict[type, str] = {
    str: "a string",
    bool: "a boolean",
    int: "a number",
    float: "a number",
    list: "a list",
    dict: "an object",
    NoneType: "null",
    Optional: "an optional",
}


def union(parts: Iterable[Types]) -> Types:
    found = dict.fromkeys(variant for part in parts for variant in part)
    if len(found) > _MAX_VARIANTS:
        found = dict.fromkeys(of_class(each.kind) if isinstance(each, Stated) else each for each in found)
    return tuple(found) if len(found) <= _MAX_VARIANTS else UNKNOWN


def of_class(kind: type | None) -> Variant:
    if kind is Optional:
        return Maybe(UNKNOWN)
    return ANY if kind is None else _OF_CLASS.get(kind, kind)


def written(value: Json) -> Types:
    if isinstance(value, dict):
        return (BuiltMap({str(key): written(each) for key, each in value.items()}),)
    if isinstance(value, list):
        return (BuiltList(tuple(map(written, value))),)
    return (Stated(value, type(value)),)


def list_of(item: Types) -> Types:
    return (BuiltList((item,)),)


def classes_of(types: Types) -> frozenset[type]:
    """The Python classes that the value may have at run time; none if it may have any."""
    if ANY in types:
        return frozenset()
    return frozenset(kind for variant in types for kind in _classes(variant))


def _classes(variant: Variant) -> tuple[type, ...]:
    match variant:
        case str():
            return _CLASSES.get(variant) or ((list,) if variant.startswith("[]") else (dict,))
        case Stated():
            return (variant.kind,)
        case Spliced():
            return (str,)
        case BuiltList():
            return (list,)
        case BuiltMap():
            return (dict,)
        case Maybe():
            return (Optional,)
    return (variant,)


def items_of(types: Types) -> Types:
    """The items of those variants that are lists."""
    return union(_items(variant) for variant in types or UNKNOWN)


def _items(variant: Variant) -> Types:
    if isinstance(variant, BuiltList):
        return variant.item
    if isinstance(variant, str) and variant.startswith("[]"):
        return (variant[2:],)
    return UNKNOWN if variant == ANY else ()


def flattened(types: Types) -> Types:
    """The items of the lists among the variants, and the others as they are."""
    return union(_items(each) if _classes(each) == (list,) else (each,) for each in types)


def values_of(types: Types) -> Types:
    """The values of those variants that are maps or objects."""
    return union(_values(variant) for variant in types or UNKNOWN)


def _values(variant: Variant) -> Types:
    if isinstance(variant, BuiltMap):
        return variant.value
    if isinstance(variant, str) and variant.startswith("{}"):
        return (variant[2:],)
    return UNKNOWN if _classes(variant) == (dict,) else ()


def unwrapped(types: Types) -> Types:
    return union(each.value if isinstance(each, Maybe) else (each,) for each in types)


def text_of(types: Types) -> str:
    """The string that this is, with a hole for each part that is not known."""
    match types:
        case (Stated(str(text)),) | (Spliced(text),):
            return text
    return HOLE


def joined(parts: Iterable[Types], limit: int = 1000) -> Types:
    text = "".join(map(text_of, parts))
    if len(text) > limit:
        return STRING
    return (Spliced(text),) if HOLE in text else written(text)


def describe(types: Types) -> str:
    match types:
        case (Stated(str(text)),):
            return f'the string "{text[:60]}"'
        case (Stated(bool(truth)),):
            return f"the boolean {str(truth).lower()}"
        case (Stated(int(number) | float(number)),):
            return f"the number {number}"
        case ("quantity",):
            return "a quantity, which is a string"
    return describe_classes(classes_of(types))


def describe_classes(classes: Iterable[type]) -> str:
    return " or ".join(sorted({_WORDS.get(kind) or f"a {kind_name(kind)}" for kind in classes})) or "a value"
