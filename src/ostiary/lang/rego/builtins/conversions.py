"""Types, numbers from text, units and semantic versions."""

import math
import re
from collections.abc import Callable
from decimal import Decimal

from ostiary.lang.rego.builtins.registry import Table
from ostiary.lang.rego.values import UNDEFINED, RegoSet, from_decimal
from ostiary.lang.semver import parse_version
from ostiary.model.values import Json

_TYPE_NAMES = {
    type(None): "null",
    bool: "boolean",
    int: "number",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
    RegoSet: "set",
}
_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?"
_IS_NUMBER = re.compile(_NUMBER).fullmatch
_AMOUNT = re.compile(rf'"?({_NUMBER})(?:([kmgtpe])(i?))?(b?)"?', re.IGNORECASE).fullmatch


def _is(name: str) -> Callable[[Json], bool]:
    return lambda value: _TYPE_NAMES[value.__class__] == name


def _cast(name: str) -> Callable[[Json], Json]:
    return lambda value: value if _TYPE_NAMES[value.__class__] == name else UNDEFINED


def _to_number(value: str | bool | int | float | None) -> Json:
    if isinstance(value, str):
        return (
            from_decimal(Decimal(value)) if _IS_NUMBER(value) and math.isfinite(float(value)) else UNDEFINED
        )
    return value if isinstance(value, float) else int(value or 0)


def _scaled(found: re.Match[str]) -> Decimal:
    power = "kmgtpe".index(found[2].lower()) + 1 if found[2] else 0
    return Decimal(found[1]) * Decimal(1024 if found[3] else 1000) ** power


def _parse_units(text: str) -> Json:
    """Here `m` alone is a thousandth."""
    found = _AMOUNT(text)
    if found is None or found[4]:
        return UNDEFINED
    return from_decimal(Decimal(found[1]) / 1000 if found.group(2, 3) == ("m", "") else _scaled(found))


def _parse_bytes(text: str) -> Json:
    found = _AMOUNT(text)
    return UNDEFINED if found is None or (found[4] and not found[2]) else int(_scaled(found))


def _plain_version(text: str) -> str:
    """OPA allows a leading v, and leading zeros, as in the image tag v22.04.1."""
    return re.sub(r"^v?0*([0-9]+)\.0*([0-9]+)\.0*([0-9]+)", r"\1.\2.\3", text[:256]) + text[256:]


def _compare_versions(left: str, right: str) -> Json:
    first, second = parse_version(_plain_version(left)), parse_version(_plain_version(right))
    return (first > second) - (first < second) if first and second else UNDEFINED


def _trace(_: str) -> bool:
    return True


CHEAP: Table = {
    "type_name": lambda value: _TYPE_NAMES[value.__class__],
    "trace": _trace,
    **{f"is_{name}": _is(name) for name in _TYPE_NAMES.values()},
    **{f"cast_{name}": _cast(name) for name in ("null", "boolean", "string", "object")},
}
FUNCTIONS: Table = {
    "to_number": _to_number,
    "units.parse": _parse_units,
    "units.parse_bytes": _parse_bytes,
    "semver.compare": _compare_versions,
    "semver.is_valid": lambda text: isinstance(text, str) and parse_version(_plain_version(text)) is not None,
}
