"""What only assertion trees can call: the functions and operators of JMESPath Community, and kyverno-json's own."""

import math
import operator
from collections.abc import Callable
from functools import partial

from ostiary.lang.go_text import to_lower, to_upper
from ostiary.lang.jmespath.functions.documents import parse_json
from ostiary.lang.jmespath.functions.signature import ANY, ARRAY, EXPRESSION, NUMBER, STRING, Function, misuse
from ostiary.lang.jmespath.values import CHARACTERS_PER_UNIT, weigh, whole_if_possible
from ostiary.lang.scope import Context
from ostiary.model import wildcard
from ostiary.model.values import Json, JsonObject

# What syntax is lowered to. No expression can spell these names.
SLICE, SELECTION = "[:]", "[,]"
_OPERATORS: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": math.fmod,
}


def _calculate(symbol: str, left: Json, right: Json) -> float | None:
    if type(left) not in NUMBER or type(right) not in NUMBER:
        return None
    try:
        result = _OPERATORS[symbol](float(left), float(right))
    except (ArithmeticError, ValueError):
        result = math.inf
    if not math.isfinite(result):
        raise misuse(symbol, "the result is not a finite number")
    return whole_if_possible(result)


def _slice(subject: Json, start: int | None, stop: int | None, step: int | None) -> Json:
    if isinstance(subject, list):
        return [item for item in subject[start:stop:step] if item is not None]
    return subject[start:stop:step] if isinstance(subject, str) else None


def _selection(context: Context, built: Json) -> Json:
    weigh(context, built)
    return built


def _whole(name: str, number: float) -> int:
    if number != int(number):
        raise misuse(name, f"{number} is not a whole number")
    return int(number)


def _find(name: str, search: Callable[..., int], text: str, wanted: str, *bounds: float) -> int | None:
    found = search(text, wanted, *(_whole(name, bound) for bound in bounds))
    return found if wanted and found >= 0 else None


def _pad(
    name: str, pad: Callable[..., str], context: Context, text: str, width: float, fill: str = " "
) -> str:
    if len(fill) != 1 or width < 0:
        raise misuse(name, "needs a width that is not negative, and one character to pad with")
    context.charge(_whole(name, width) // CHARACTERS_PER_UNIT)
    return pad(text, int(width), fill)


def _from_items(pairs: list[Json]) -> JsonObject:
    if not all(isinstance(pair, list) and len(pair) == 2 and isinstance(pair[0], str) for pair in pairs):
        raise misuse("from_items", "each item must be a list of a string and a value")
    return dict(pairs)


def _group_by(context: Context, items: list[Json], key: Callable[[Json], Json]) -> JsonObject:
    context.charge(len(items))
    groups: JsonObject = {}
    for item in items:
        if not isinstance(name := key(item), str):
            raise misuse("group_by", "the expression must give a string")
        groups.setdefault(name, []).append(item)
    return groups


def _zip(context: Context, *lists: list[Json]) -> Json:
    return _selection(context, [list(row) for row in zip(*lists, strict=False)])


def _at(items: list[Json], index: float) -> Json:
    if not 0 <= index < len(items):
        raise misuse("at", f"the list has no item {index}")
    return items[_whole("at", index)]


def _concat(context: Context, left: str, right: str) -> str:
    context.charge((len(left) + len(right)) // CHARACTERS_PER_UNIT)
    return left + right


# Kyverno's `items`, `replace`, `split`, `sum` and `trim` hide the community's functions of those names.
FUNCTIONS = (
    *(Function(symbol, partial(_calculate, symbol), (ANY, ANY)) for symbol in _OPERATORS),
    Function(SLICE, _slice, (ANY,) * 4),
    Function(SELECTION, _selection, (ANY,), contextual=True),
    *(
        Function(name, partial(_find, name, search), (STRING, STRING, NUMBER, NUMBER), optional=2)
        for name, search in (("find_first", str.find), ("find_last", str.rfind))
    ),
    *(
        Function(name, partial(_pad, name, pad), (STRING, NUMBER, STRING), contextual=True, optional=1)
        for name, pad in (("pad_left", str.rjust), ("pad_right", str.ljust))
    ),
    Function("trim_left", lambda text, cut="": text.lstrip(cut or None), (STRING, STRING), optional=1),
    Function("trim_right", lambda text, cut="": text.rstrip(cut or None), (STRING, STRING), optional=1),
    Function("lower", to_lower, (STRING,)),
    Function("upper", to_upper, (STRING,)),
    Function("from_items", _from_items, (ARRAY,)),
    Function("group_by", _group_by, (ARRAY, EXPRESSION), contextual=True),
    Function("zip", _zip, (ARRAY, ARRAY), contextual=True, variadic=True),
    Function("at", _at, (ARRAY, NUMBER)),
    Function("concat", _concat, (STRING, STRING), contextual=True),
    Function("json_parse", parse_json, (STRING,)),
    Function("wildcard", wildcard.matches, (STRING, STRING)),
)
