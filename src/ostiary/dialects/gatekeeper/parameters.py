"""Checks a constraint's parameters against its template's schema, and fills in the defaults."""

import operator
from collections.abc import Iterator

from ostiary.lang.regex import searcher
from ostiary.model.errors import EvalError
from ostiary.model.fields import Field, suggest
from ostiary.model.values import Json, describe_type, equal

_TYPES: dict[str, tuple[type, ...]] = {
    "object": (dict,),
    "array": (list,),
    "string": (str,),
    "boolean": (bool,),
    "integer": (int,),
    "number": (int, float),
}
_SIZES: dict[type, str] = {str: "Length", list: "Items", dict: "Properties"}


def conform(field: Field, schema: Field, warnings: list[str]) -> Json:
    """Return the value with its defaults. A parameter that the schema lacks is kept, with a warning."""
    if not field:
        return schema["default"].value
    for problem in _problems(field.value, schema):
        raise field.error(problem)
    if isinstance(field.value, list):
        # Templates from before schemas were structural say `items: string`.
        items = schema["items"] if isinstance(schema["items"].value, dict) else schema["(any)"]
        return [conform(item, items, warnings) for item in field]
    if not isinstance(field.value, dict):
        return field.value
    properties, others = schema["properties"], schema["additionalProperties"]
    is_open = not properties or others.value or schema["x-kubernetes-preserve-unknown-fields"].flag()
    conformed = {}
    for key in dict.fromkeys([*field.value, *properties.mapping()]):
        known = key in properties.mapping()
        if not known and not is_open:
            hint = suggest(key, properties.mapping())
            warnings.append(f"{field[key].path} is not in the template's schema, so a cluster drops it{hint}")
        inner = others if not known and isinstance(others.value, dict) else properties[key]
        value = conform(field[key], inner, warnings)
        if value is not None or key in field.value:
            conformed[key] = value
    for key in schema["required"].texts():
        if conformed.get(key) is None:
            raise field[key].error("is required by the template's schema; add it")
    return conformed


def _problems(value: Json, schema: Field) -> Iterator[str]:
    kind = schema["type"].choice(_TYPES)
    if kind and type(value) not in _TYPES[kind]:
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
    for keyword, enough in (("allOf", all), ("anyOf", any), ("oneOf", lambda held: sum(held) == 1)):
        if schema[keyword] and not enough([_fits(value, option) for option in schema[keyword]]):
            yield f"does not fit the template's {keyword}"


def _fits(value: Json, schema: Field) -> bool:
    present = not isinstance(value, dict) or all(key in value for key in schema["required"].texts())
    return present and next(_problems(value, schema), None) is None
