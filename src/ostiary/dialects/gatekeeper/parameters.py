"""Checks a constraint's parameters against its template's schema, and fills in the defaults."""

import operator
from collections.abc import Iterator
from fractions import Fraction

from ostiary.documents.fields import Field, suggest
from ostiary.lang.regex import searcher
from ostiary.model.errors import EvalError
from ostiary.model.values import Json, describe_type, equal

_TYPES: dict[str, tuple[type, ...]] = {
    "object": (dict,),
    "array": (list,),
    "string": (str,),
    "boolean": (bool,),
    "integer": (int,),
    "number": (int, float),
}
_UNCHECKED_FORMATS = ("int32", "int64", "float", "double")
_SIZES: dict[type, str] = {str: "Length", list: "Items", dict: "Properties"}


def conform(field: Field, schema: Field, warnings: list[str], is_legacy: bool) -> Json:
    """Return the value with its defaults. A parameter that the schema lacks is kept, with a warning.

    As in Kubernetes, an object that is absent does not get the defaults of its fields.
    """
    if not field:
        return conform(schema["default"], schema, warnings, is_legacy) if schema["default"] else None
    for problem in _problems(field.value, schema):
        raise field.error(problem)
    warnings += [
        f"{field.path} is checked against the template's {keyword} only in a cluster"
        for keyword in ("format", "x-kubernetes-validations")
        if schema[keyword] and schema[keyword].value not in _UNCHECKED_FORMATS
    ]
    if isinstance(field.value, list):
        # Templates from before schemas were structural say `items: string`.
        items = schema["items"] if isinstance(schema["items"].value, dict) else schema["(any)"]
        return [conform(item, items, warnings, is_legacy) for item in field]
    if not isinstance(field.value, dict):
        return field.value
    properties, others = schema["properties"], schema["additionalProperties"]
    is_open = not properties or others.value or schema["x-kubernetes-preserve-unknown-fields"].flag()
    conformed = {}
    for key in dict.fromkeys([*field.value, *properties.mapping()]):
        known = key in properties.mapping()
        if not known and not is_open:
            unknown, hint = "is not in the template's schema", suggest(key, properties.mapping())
            if others.value is False:
                raise field[key].error(unknown + (hint or "; remove it"))
            warnings.append(
                f"{field[key].path} {unknown}{'' if is_legacy else ', so a cluster drops it'}{hint}"
            )
        inner = others if not known and isinstance(others.value, dict) else properties[key]
        value = conform(field[key], inner, warnings, is_legacy)
        if value is not None or key in field.value:
            conformed[key] = value
    for key in schema["required"].texts():
        if conformed.get(key) is None:
            raise field[key].error("is required by the template's schema; add it")
    return conformed


def _problems(value: Json, schema: Field) -> Iterator[str]:
    kind = schema["type"].choice(_TYPES)
    is_whole = kind == "integer" and isinstance(value, float) and value.is_integer()
    if kind and type(value) not in _TYPES[kind] and not is_whole:
        yield f"must be of type {kind}, not {describe_type(value)}, by the template's schema"
    if schema["enum"] and not any(equal(value, option.value) for option in schema["enum"]):
        yield f"must be one of {', '.join(str(option.value) for option in schema['enum'])}"
    if isinstance(value, str) and (pattern := schema["pattern"].text()):
        try:
            if not searcher(pattern)(value):
                yield f"must match {pattern}"
        except EvalError as error:
            raise schema["pattern"].error(str(error)) from None
    size = _SIZES.get(type(value))
    for end, beyond in (("min", operator.lt), ("max", operator.gt)):
        keyword = f"{end}{size or 'imum'}"
        limit, measured = schema[keyword].value, len(value) if size else value
        if isinstance(limit, int | float) and type(measured) in _TYPES["number"]:
            exclusive = not size and schema[f"exclusive{keyword.title()}"].flag()
            if beyond(measured, limit) or (exclusive and measured == limit):
                yield f"is outside the template's {keyword} of {limit}"
    step = schema["multipleOf"].value
    if step and {type(step), type(value)} <= {int, float} and Fraction(str(value)) % Fraction(str(step)):
        yield f"must be a multiple of {step}"
    if schema["not"] and _fits(value, schema["not"]):
        yield "is ruled out by the template's `not`"
    for keyword, enough in (("allOf", all), ("anyOf", any), ("oneOf", lambda held: sum(held) == 1)):
        if schema[keyword] and not enough([_fits(value, option) for option in schema[keyword]]):
            yield f"does not fit the template's {keyword}"


def _fits(value: Json, schema: Field) -> bool:
    if isinstance(value, dict):
        properties = schema["properties"]
        if any(key not in value for key in schema["required"].texts()) or not all(
            _fits(item, properties[key]) for key, item in value.items() if properties[key]
        ):
            return False
    return next(_problems(value, schema), None) is None
