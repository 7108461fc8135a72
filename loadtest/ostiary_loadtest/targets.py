"""What a run must achieve, from flags or from a BenchTargets document beside the policies."""

import re
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from ostiary.documents.document import Document
from ostiary.documents.fields import Field
from ostiary.model.duration import SECOND, parse_duration
from ostiary.model.quantity import parse_quantity
from ostiary_loadtest.schedule import Profile

API_VERSION, KIND = "bench.ostiary/v1", "BenchTargets"
_PERIODS = {"s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}
_NUMBER = r"([0-9]{1,9}(?:\.[0-9]+)?)"


class Targets(Struct, frozen=True, kw_only=True):
    p50_ms: float | None = None
    p99_ms: float = 18.0
    p999_ms: float | None = None
    error_share: float = 0.0  # a wrong verdict is never within it
    memory_mib: float | None = None


def rate(text: str) -> float:
    """Requests a second."""
    found = re.fullmatch(rf"{_NUMBER} ?/ ?(\w+)", text.replace(",", ""))
    if not found or found[2] not in _PERIODS or float(found[1]) == 0:
        raise ValueError(f'"{text}" is not a rate; write it like 20000/min or 300/s')
    return float(found[1]) / _PERIODS[found[2]]


def duration(text: str) -> float:
    """Seconds, above zero."""
    nanoseconds = parse_duration(text)
    if nanoseconds is None or nanoseconds <= 0:
        raise ValueError(f'"{text}" is not a duration above zero; write it like 18ms, 60s or 5m')
    return nanoseconds / SECOND


def milliseconds(text: str) -> float:
    return round(duration(text) * 1000, 6)


def share(text: str) -> float:
    found = re.fullmatch(rf"{_NUMBER} ?%|0", text)
    if not found or float(found[1] or 0) > 100:
        raise ValueError(f'"{text}" is not a percentage; write it like 0.1%')
    return float(found[1] or 0) / 100


def mebibytes(text: str) -> float:
    quantity = parse_quantity(text)
    size = quantity.amount / 2**20 if quantity else 0
    if not 1 <= size < 2**30:
        raise ValueError(f'"{text}" is not an amount of memory; write it like 256Mi')
    return float(size)


def profile(text: str) -> Profile:
    if text not in list(Profile):
        raise ValueError(f'"{text}" is not one of {", ".join(Profile)}')
    return Profile(text)


# Each is a field of the document's spec, and a flag.
SETTINGS: dict[str, Callable[[str], Any]] = {
    "rate": rate,
    "duration": duration,
    "profile": profile,
    "p50": milliseconds,
    "p99": milliseconds,
    "p999": milliseconds,
    "errors": share,
    "memory": mebibytes,
}


def read_settings(document: Document) -> dict[str, Any]:
    """The settings that a BenchTargets document makes."""
    root = Field.root(document).only("apiVersion", "kind", "metadata", "spec")
    root["apiVersion"].required().choice([API_VERSION])
    root["kind"].required().choice([KIND])
    spec = root["spec"].required().only(*SETTINGS)
    settings = {}
    for name, parse in SETTINGS.items():
        if spec[name]:
            try:
                settings[name] = parse(str(spec[name].value))
            except ValueError as error:
                raise spec[name].error(str(error)) from None
    return settings
