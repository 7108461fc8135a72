"""How JMESPath treats values: missing keys, truth, and text as Go writes it."""

from decimal import Decimal
from typing import NoReturn

import msgspec
import orjson

from ostiary.lang.scope import Context
from ostiary.model.errors import EvalError
from ostiary.model.nesting import dump_json
from ostiary.model.values import Json

NUMBERS = frozenset((int, float))
CHARACTERS_PER_UNIT = 16


class QueryError(EvalError):
    """A function was given what it cannot use."""


class Unresolved(EvalError):
    """A variable names a key that is not there."""


class Missing:
    """What a key that is not there gives. It ends a path of keys and indexes, and is null to all else."""

    __slots__ = ("key", "why")

    def __init__(self, key: str, why: str = "") -> None:
        self.key = key
        self.why = why


def unresolved(missing: Missing, source: str) -> NoReturn:
    why = missing.why or f'Unknown key "{missing.key}" in path'
    raise Unresolved(f"failed to resolve {source}: {why}")


def is_true(value: Json) -> bool:
    return bool(value) or value.__class__ in NUMBERS


def flatten(items: list[Json]) -> list[Json]:
    flat: list[Json] = []
    for item in items:
        if item.__class__ is list:
            flat += item
        else:
            flat.append(item)
    return flat


def whole_if_possible(number: float) -> float:
    """JSON has one kind of number, and 2.0 is written 2."""
    return int(number) if isinstance(number, float) and number.is_integer() and abs(number) < 1e18 else number


def scalar_text(value: Json) -> str:
    """Write a string, a number or a boolean, with no quotes and no exponent."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return format(Decimal(repr(whole_if_possible(value))), "f")
    return str(value)


def as_text(context: Context, value: Json) -> str:
    """A string as it is, and anything else as Go's JSON, with sorted keys."""
    if value.__class__ is str:
        context.charge(len(value) // CHARACTERS_PER_UNIT)
        return str(value)
    if isinstance(value, float) and value and not 1e-6 <= abs(value) < 1e21:
        return repr(value).replace("e-0", "e-")
    if isinstance(value, int | float):
        return scalar_text(value)
    weigh(context, value)
    try:
        text = dump_json(value, sort_keys=True).decode()
    except orjson.JSONEncodeError as error:
        raise QueryError(f"the value cannot be written as JSON: {error}") from None
    return text.replace("<", "\\u003c").replace(">", "\\u003e").replace("&", "\\u0026")


def weigh(context: Context, value: Json) -> None:
    """Charge for a value's size when written out, which shared parts can make far larger than its memory."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict | list):
            context.charge(len(item))
            pending += item.values() if isinstance(item, dict) else item
        elif isinstance(item, str):
            context.charge(len(item) // CHARACTERS_PER_UNIT)


def brief(value: Json, limit: int = 200) -> str:
    """A value as an explanation shows it."""
    text = msgspec.json.encode(value, enc_hook=str).decode()
    return text if len(text) <= limit else text[:limit] + "..."
