"""`sprintf`: Go's verbs, over numbers and strings. Any other value is first written as Rego."""

import re
from decimal import Decimal
from functools import lru_cache

from ostiary.lang.rego.values import quote, show
from ostiary.model.values import Json

_DIRECTIVE = re.compile(
    r"%([-+ #0]*)(?:\[([0-9]{1,4})\])?([0-9]{0,4})(?:\.([0-9]{0,4}))?(?:\[([0-9]{1,4})\])?(.?)", re.DOTALL
)
_VERBS = {int: "vdbxXocqU", float: "vfFeEgGx", str: "vsqxX"}
_PLAIN_VERBS = {int: "d", float: "g", str: "s"}
_GO_TYPES = {int: "int", float: "float64", str: "string"}


def sprintf(template: str, values: list[Json]) -> str:
    arguments = [value if value.__class__ in _GO_TYPES else show(value) for value in values]
    plain = _as_python(template)
    if plain and plain[1] == len(arguments) and float not in map(type, arguments):
        return plain[0] % tuple(arguments)
    position, reordered = 0, False

    def fill(directive: re.Match[str]) -> str:
        nonlocal position, reordered
        flags, early_index, width, precision, late_index, verb = directive.groups()
        if verb in ("%", ""):
            return verb or "%!(NOVERB)"
        if index := early_index or late_index:
            position, reordered = int(index) - 1, True
        if not 0 <= position < len(arguments):
            return f"%!{verb}({'BADINDEX' if index else 'MISSING'})"
        position += 1
        value, places = arguments[position - 1], None if precision is None else int(precision or 0)
        if verb == "T" or verb in _VERBS[value.__class__]:
            return _padded(_format(value, verb, flags, places), flags, width)
        shown = _padded(_format(value, _PLAIN_VERBS[value.__class__], flags, places), flags, width)
        return f"%!{verb}({_GO_TYPES[value.__class__]}={shown})"

    filled = _DIRECTIVE.sub(fill, template)
    if position < len(arguments) and not reordered:
        filled += f"%!(EXTRA {', '.join(map(_typed, arguments[position:]))})"
    return filled


def _padded(text: str, flags: str, width: str) -> str:
    if "-" in flags:
        return text.ljust(int(width or 0))
    return text.zfill(int(width or 0)) if "0" in flags else text.rjust(int(width or 0))


@lru_cache(maxsize=1024)
def _as_python(template: str) -> tuple[str, int] | None:
    """Most templates hold only `%v`, which for strings and integers is Python's `%s`."""
    count = template.count("%v")
    return (template.replace("%v", "%s"), count) if count == template.count("%") else None


def _format(value: Json, verb: str, flags: str, precision: int | None) -> str:
    if verb == "T":
        return _GO_TYPES[value.__class__]
    if isinstance(value, str):
        text = value[:precision]
        if verb == "q" or (verb == "v" and "#" in flags):
            return quote(text)
        if verb in "xX":
            return text.encode().hex() if verb == "x" else text.encode().hex().upper()
        return text
    sign = "+" if "+" in flags and verb != "v" else " " if " " in flags else ""
    if isinstance(value, int):
        return _format_integer(value, verb, "#" in flags, sign, precision)
    if verb == "x":
        digits, _, exponent = float.hex(value).partition("p")
        return f"{digits.rstrip('0').rstrip('.')}p{int(exponent):+03}"
    if verb in "fFeE":
        return format(value, f"{sign}.{6 if precision is None else precision}{verb}")
    if precision is None:
        return (sign if value >= 0 else "") + _shortest(value)
    return format(value, f"{sign}.{precision}g")


def _format_integer(value: int, verb: str, prefixed: bool, sign: str, precision: int | None) -> str:
    if verb == "U":
        return f"U+{value % 2**64:04X}"
    if verb in "cq":
        letter = chr(value) if 0 <= value < 0xD800 or 0xE000 <= value <= 0x10FFFF else "\ufffd"
        return letter if verb == "c" else f"'{quote(letter)[1:-1]}'"
    if verb in "vd" and precision:
        return format(value, f"{sign}0{precision + bool(sign or value < 0)}d")
    return format(value, sign + "#" * (prefixed and verb in "xXb") + verb.replace("v", "d"))


def _shortest(number: float) -> str:
    exact = Decimal(repr(number)).normalize()
    if -4 <= exact.adjusted() < 6:
        return format(exact, "f")
    return format(number, f".{len(exact.as_tuple().digits) - 1}e")


def _typed(value: Json) -> str:
    return f"{_GO_TYPES[value.__class__]}={_format(value, 'v', '', None)}"
