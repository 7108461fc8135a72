"""What the dialects share to make the most of a stored policy that does not compile.

Its valid rules run. A broken one is replaced by a stand-in that gives an error for what the rule matches.
"""

from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

from msgspec.structs import replace

from ostiary.documents.fields import Field
from ostiary.ir.checks import Unusable
from ostiary.ir.effects import Validate
from ostiary.ir.policy import Rule
from ostiary.model.errors import InputError
from ostiary.model.values import Json, JsonObject

_Read = TypeVar("_Read")


def attempt(read: Callable[[], _Read], fallback: _Read) -> _Read:
    try:
        return read()
    except InputError:
        return fallback


def is_readable(read: Callable[[Field], object], place: Field, value: Json) -> bool:
    try:
        read(place.holding(value))
    except InputError:
        return False
    return True


def readable_keys(read: Callable[[Field], object], place: Field, value: Json) -> JsonObject:
    """Keep the keys that can be read alone. Where all must hold, that matches no less than was meant."""
    return {key: item for key, item in as_object(value).items() if is_readable(read, place, {key: item})}


def as_object(value: Json) -> JsonObject:
    return value if isinstance(value, dict) else {}


def as_list(value: Json) -> list[Json]:
    """A lone item counts as a list of it."""
    return value if isinstance(value, list) else [] if value is None else [value]


def objects_with(keys: Collection[str], value: Json) -> Iterator[JsonObject]:
    """Find the objects that have one of some keys, however wrongly they are nested. Exclusions are passed over."""
    if isinstance(value, list):
        for item in value:
            yield from objects_with(keys, item)
    elif isinstance(value, dict):
        if any(key in value for key in keys):
            yield value
        for key, item in value.items():
            if not key.lower().startswith(("exclude", "subject")):
                yield from objects_with(keys, item)


def texts_at(keys: Collection[str], value: JsonObject) -> list[str]:
    return [text for key in keys for text in as_list(value.get(key)) if isinstance(text, str)]


def reporting(error: InputError, rule: Rule) -> Rule:
    """End a validating rule with a check that always gives the error."""
    effect = rule.effect
    assert isinstance(effect, Validate)
    checks = (*effect.checks, Unusable(str(error)))
    return replace(rule, effect=replace(effect, checks=checks), broken=True)
